/** A request to a Service, through the API server's proxy. */
export interface ServiceCall {
  readonly namespace: string;
  /** As the proxy's path and RBAC name it: `[https:]name:port`. */
  readonly service: string;
  /** With its query string. */
  readonly path: string;
  /** A form. With one it is a POST, for which RBAC asks `create` on `services/proxy` in place of `get`. */
  readonly form?: string;
}

/** The Service's answer, or the API server's in its place. */
export interface ServiceAnswer {
  readonly status: number;
  readonly text: string;
  readonly location?: string;
}
