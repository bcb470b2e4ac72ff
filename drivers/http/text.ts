import { HttpClient } from "./client";
import type { ClientOptions, HttpRequest } from "./client";

/** Far more than any answer that a person would read, and little enough to parse between two passes. */
const LARGEST_ANSWER_MB = 16;

export interface TextAnswer {
  readonly status: number;
  readonly text: string;
  /** Where a redirect leads. */
  readonly location?: string;
}

export class AnswerTooLarge extends Error {}

/** One request on a connection of its own, and all of its answer. */
export async function requestText(
  url: URL,
  options: ClientOptions,
  request: HttpRequest,
): Promise<TextAnswer> {
  const client = new HttpClient(url, options);
  try {
    const { statusCode: status, headers, body } = await client.request(url, request);
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of body as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      if (bytes > LARGEST_ANSWER_MB * 2 ** 20) throw new AnswerTooLarge(`more than ${LARGEST_ANSWER_MB} MiB`);
      chunks.push(chunk);
    }
    return { status, text: Buffer.concat(chunks).toString(), location: headers.location?.toString() };
  } finally {
    client.destroy();
  }
}
