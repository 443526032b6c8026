import type { Item, Page, Query } from "./values.js";
/**
 * A stream's items as they come, each once, from `Client.watch`.
 *
 * It reconnects for as long as it takes, and waits for a stream that does not exist. A refusal is
 * thrown. Leaving a loop over it closes the connection; another loop goes on from there.
 */
export declare class Watch {
    #private;
    /**
     * @param {import("./session.js").Session} session
     * @param {string} path
     * @param {Query} query
     */
    constructor(session: import("./session.js").Session, path: string, query: Query);
    /**
     * Goes on exactly after the last item. There is one whenever a page has been used up.
     * @returns {string | undefined}
     */
    get cursor(): string | undefined;
    /** @returns {AsyncGenerator<Item, void>} */
    [Symbol.asyncIterator](): AsyncGenerator<Item, void>;
    /**
     * In place of the items, whole pages: one on each connection, and one when the state changes.
     * @returns {AsyncGenerator<Page, void>}
     */
    pages(): AsyncGenerator<Page, void>;
}
