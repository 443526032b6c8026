import { Watch } from "./watch.js";
import type { FailuresPage, RunsPage, RunsQuery, SearchPage, SearchQuery } from "./runs.js";
import type { Summary, UsagePage, UsageQuery } from "./runs.js";
import type { Appended, ClientOptions, NewRecord, Page, Query, Stream } from "./values.js";
/** A client of one server. */
export declare class Client {
    #private;
    /**
     * @param {string | URL} url
     * @param {string | (() => string | Promise<string>)} token A function is asked before each request.
     * @param {ClientOptions} [options]
     */
    constructor(url: string | URL, token: string | (() => string | Promise<string>), options?: ClientOptions);
    /**
     * All streams that have these labels, in order of name.
     * @param {{labels?: Record<string, string>, signal?: AbortSignal}} [options]
     * @returns {Promise<Stream[]>}
     */
    list(options?: {
        labels?: Record<string, string>;
        signal?: AbortSignal;
    }): Promise<Stream[]>;
    /**
     * The same a page at a time, so that the first of many can be shown at once. `onUnreadable` hears of each
     * stream that the server cannot read, before its page.
     * @param {{labels?: Record<string, string>, signal?: AbortSignal,
     *   onUnreadable?: (name: string, detail: string) => void}} [options]
     * @returns {AsyncGenerator<Stream[], void>}
     */
    listPages({ labels, signal, onUnreadable }?: {
        labels?: Record<string, string>;
        signal?: AbortSignal;
        onUnreadable?: (name: string, detail: string) => void;
    }): AsyncGenerator<Stream[], void>;
    /**
     * One stream.
     * @param {string} name
     * @param {{signal?: AbortSignal}} [options]
     * @returns {Promise<Stream>}
     */
    stream(name: string, { signal }?: {
        signal?: AbortSignal;
    }): Promise<Stream>;
    /**
     * One page. `before` takes another page's `older`, and goes back.
     * @param {string} stream
     * @param {Query & {before?: string}} [query]
     * @returns {Promise<Page>}
     */
    page(stream: string, query?: Query & {
        before?: string;
    }): Promise<Page>;
    /**
     * The pages up to the stream's end. Only the last may be empty.
     * @param {string} stream
     * @param {Query} [query]
     * @returns {AsyncGenerator<Page, void>}
     */
    pages(stream: string, query?: Query): AsyncGenerator<Page, void>;
    /**
     * What the stream holds, and then what is added. It connects when it is iterated.
     * @param {string} stream
     * @param {Query} [query]
     * @returns {Watch}
     */
    watch(stream: string, query?: Query): Watch;
    /**
     * Stores the records once, however often they have to be sent. They are on disk when it resolves.
     * With a `producer` and a rising `batch`, the call itself may be repeated, also by another process.
     * @param {string} stream
     * @param {Iterable<string | Uint8Array | NewRecord>} records
     * @param {{producer?: string, batch?: number, signal?: AbortSignal}} [options]
     * @returns {Promise<Appended>}
     */
    append(stream: string, records: Iterable<string | Uint8Array | NewRecord>, { producer, batch, signal }?: {
        producer?: string;
        batch?: number;
        signal?: AbortSignal;
    }): Promise<Appended>;
    /**
     * What happened in the stream's last run, or in the run that holds the record `at`.
     * @param {string} stream
     * @param {{at?: number, budget?: number, signal?: AbortSignal}} [options] `budget` is in bytes of JSON.
     * @returns {Promise<Summary>}
     */
    summary(stream: string, options?: {
        at?: number;
        budget?: number;
        signal?: AbortSignal;
    }): Promise<Summary>;
    /**
     * One page of the runs of all streams, newest first.
     * @param {RunsQuery} [query]
     * @returns {Promise<RunsPage>}
     */
    runs(query?: RunsQuery): Promise<RunsPage>;
    /**
     * One page of the places where these words were said, newest first. It may be empty and still have a cursor.
     * @param {string} text
     * @param {SearchQuery} [query]
     * @returns {Promise<SearchPage>}
     */
    search(text: string, query?: SearchQuery): Promise<SearchPage>;
    /**
     * One page of tokens and cost, with the total of all pages.
     * @param {UsageQuery} [query]
     * @returns {Promise<UsagePage>}
     */
    usage(query?: UsageQuery): Promise<UsagePage>;
    /**
     * One page of what goes wrong, the most widespread first.
     * @param {RunsQuery} [query]
     * @returns {Promise<FailuresPage>}
     */
    failures(query?: RunsQuery): Promise<FailuresPage>;
    /**
     * Every page of `runs`.
     * @param {RunsQuery} [query]
     */
    runsPages(query?: RunsQuery): AsyncGenerator<RunsPage, void, any>;
    /**
     * Every page of `search`.
     * @param {string} text
     * @param {SearchQuery} [query]
     */
    searchPages(text: string, query?: SearchQuery): AsyncGenerator<SearchPage, void, any>;
    /**
     * Every page of `usage`.
     * @param {UsageQuery} [query]
     */
    usagePages(query?: UsageQuery): AsyncGenerator<UsagePage, void, any>;
    /**
     * Every page of `failures`.
     * @param {RunsQuery} [query]
     */
    failuresPages(query?: RunsQuery): AsyncGenerator<FailuresPage, void, any>;
}
