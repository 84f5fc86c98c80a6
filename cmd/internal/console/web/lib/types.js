// The API's types, as far as the console reads them. supervisor/api defines them.

/** @typedef {{version: string, name: string, role: "commenter" | "viewer" | "admin", workspace?: string}} Info */

/**
 * @typedef {object} Session
 * @property {string} id
 * @property {string} [name]
 * @property {string} owner
 * @property {"open" | "suspended" | "expired" | "killed"} state
 * @property {{by: string, at: string, reason?: string}} [killed]
 * @property {string} [parent]
 * @property {string} [workspace]
 * @property {string} [mode]
 * @property {string} [tier]
 * @property {boolean} [brief]
 * @property {string} created_at
 * @property {string} used_at
 * @property {string} expires_at
 * @property {string} remove_at
 */

/**
 * @typedef {object} Decision
 * @property {"allow" | "ask" | "deny"} action
 * @property {string} rule
 * @property {string} reason
 * @property {string} tier
 * @property {string} [file]
 * @property {number} [line]
 * @property {string[]} [grants]
 * @property {{text: string, start: number, end: number}[]} [parts]
 */

/**
 * @typedef {object} Approval
 * @property {string} id
 * @property {string} session
 * @property {"pending" | "granted" | "denied" | "expired"} state
 * @property {string} summary
 * @property {string} [call_id]
 * @property {{tool: string, script?: string, args?: string[], path?: string, dir?: string}} [call]
 * @property {Record<string, unknown>} [input]
 * @property {Decision} [decision]
 * @property {string} [host]
 * @property {number} [port]
 * @property {string} created_at
 * @property {string} expires_at
 * @property {"once" | "session" | "rule"} [scope]
 * @property {string} [by]
 * @property {string} [reason]
 * @property {string} [rule]
 * @property {boolean} [used]
 */

/** @typedef {{id: string, path: string, size: number, media_type: string}} Artifact */
/** @typedef {{text: string, bytes: number, truncated: boolean, artifact?: string}} Stream */
/** @typedef {{path: string, kind: "added" | "modified" | "deleted"}} Change */

/**
 * @typedef {object} Result
 * @property {string} status
 * @property {boolean} is_error
 * @property {string} content
 * @property {number} [exit_code]
 * @property {string} [tier]
 * @property {Stream} [stdout]
 * @property {Stream} [stderr]
 * @property {Decision} [decision]
 * @property {{host: string, port: number, reason: string}[]} [blocked]
 * @property {Artifact[]} [artifacts]
 * @property {Artifact[]} [images]
 * @property {{wall_ms: number}} usage
 */

/**
 * @typedef {object} Attachment
 * @property {string} path
 * @property {number} size
 * @property {string} media_type
 * @property {boolean} path_validated
 * @property {string} [artifact]
 * @property {string} [file_uuid]
 * @property {string} [upload_error]
 * @property {string} [reason]
 */

/** @typedef {{message: string, status?: string, sent_at?: string, rendered_locally: boolean, attachments: Attachment[] | null}} Delivery */
/** @typedef {{by: string, at: string, attachment?: number}} Seen */
/** @typedef {{id: string, name: string, input?: unknown, state: string, status?: string, result?: Result}} EntryCall */

/**
 * @typedef {object} Entry
 * @property {number} seq
 * @property {string} time
 * @property {"user" | "text" | "call" | "message" | "notice"} kind
 * @property {string} [text]
 * @property {EntryCall} [call]
 * @property {Delivery} [delivery]
 * @property {boolean} shown
 * @property {Seen[]} [seen]
 */

/** @typedef {"brief" | "ordinary" | "transcript"} View */
/** @typedef {{entries: Entry[], earlier: boolean, later: boolean, hidden: number}} Transcript */
/** @typedef {{allowed: boolean, reason?: string, on: boolean}} Brief */
/** @typedef {{file_uuid: string, file_name: string, size: number, media_type: string, from: string, received_at: string}} ReceivedFile */

export {};
