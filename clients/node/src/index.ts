// Unique IDs and counters from a firn cluster. Start with Client.

export { Client, type ClientOptions, type Counter } from "./client";
export type { Codes } from "./codes";
export { AnswerError, FirnError, UnavailableError } from "./errors";
export { Layout, type LayoutOptions, type Parts } from "./layout";
export type { Draw, Numbers } from "./numbers";
export type { Code } from "./routes";
