// The labels and ids by which the GCP components speak to the GCP driver. These are stored formats: never rename one.

/** On an instance template, whose label keys cannot hold a slash. */
export const OWNER_LABEL = "noderoll-owner";
export const REVISION_LABEL = "noderoll-revision";

/** Where Pulumi's provider looks for a project that its config does not name. */
export const PROJECT_VARIABLES = [
  "GOOGLE_PROJECT",
  "GOOGLE_CLOUD_PROJECT",
  "GCLOUD_PROJECT",
  "CLOUDSDK_CORE_PROJECT",
];

/** The machine types that cannot be Shielded VMs: bare metal, but for two series. */
export const LACKS_VTPM = /^(?!a4x-|c4a-).*-metal$/;

/** A resource's URL without its host, API version and query: `projects/...`. */
export function pathOf(url: string): string {
  return url.replace(/^https?:\/\/.*?\/(?=projects\/)/, "").replace(/\?.*/, "");
}

export function isBareMetal(machineType: string): boolean {
  return machineType.endsWith("-metal");
}
