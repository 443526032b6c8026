import { TailspoolError } from "./errors.js";
import type { RunsQuery } from "./runs.js";
import type { NewRecord, Page, Query } from "./values.js";
/** @param {string} message */
export declare function invalid(message: string): TailspoolError;
export declare function foreign(): TailspoolError;
/** @param {string} name */
export declare function streamPath(name: string): string;
/** @param {object} query */
export declare function queryString(query: object): string;
/** @param {Record<string, string>} labels */
export declare function pairs(labels: Record<string, string>): string[];
/** @param {RunsQuery} query */
export declare function runsQuery({ streams, labels, agents, outcomes, ...rest }: RunsQuery): string;
/**
 * The same filters, from a cursor or from the oldest record.
 * @param {Query} query
 * @param {string} [cursor]
 * @returns {Query}
 */
export declare function resumed(query: Query, cursor?: string): Query;
/** @param {Iterable<string | Uint8Array | NewRecord>} records */
export declare function appendBody(records: Iterable<string | Uint8Array | NewRecord>): Uint8Array<ArrayBuffer>;
/**
 * @param {string} body
 * @param {string} key One that a server's answer has.
 * @returns {any}
 */
export declare function parse(body: string, key: string): any;
/**
 * @param {string} body
 * @returns {Page}
 */
export declare function parsePage(body: string): Page;
/**
 * @param {string} body
 * @param {Response} [response] There is none for a watch's last event.
 */
export declare function refusal(body: string, response?: Response): TailspoolError;
