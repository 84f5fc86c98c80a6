// The types of published artifacts, as far as the console reads them. supervisor/published defines them.

/** @typedef {{name: string, agent: boolean}} Author */
/** @typedef {{number: number, size: number, media_type: string, text: boolean, author: Author, created_at: string, note?: string}} Version */
/** @typedef {{id: string, name: string, editable: boolean, newest: Version, open_threads: number, waiting: number}} Published */
/** @typedef {{id: string, by: string, state: "open" | "acknowledged" | "answered" | "withdrawn" | "superseded", version?: number}} HandOver */
/** @typedef {{id: string, thread: string, author: Author, text: string, created_at: string, version: number, hand_over?: HandOver}} Remark */
/** @typedef {{id: string, resolved?: {by: Author, at: string}, comments: Remark[]}} Thread */
/** @typedef {{artifact: Published, threads: Thread[]}} Discussion */
/** @typedef {{stage: string, outcome: string, reason?: string, detail?: string, model?: string, input_tokens?: number, output_tokens?: number, by: string, at: string}} Step */

export {};
