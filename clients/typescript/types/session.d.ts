import { TailspoolError } from "./errors.js";
export type Call = {
    target: string;
    headers?: Record<string, string>;
    /**
     * With one it is a POST.
     */
    body?: Uint8Array<ArrayBuffer>;
    /**
     * That a success must have.
     */
    mediaType?: string;
    signal?: AbortSignal;
};
export declare class Session {
    #private;
    /**
     * @param {string | URL} url
     * @param {string | (() => string | Promise<string>)} token
     * @param {import("./values.js").ClientOptions} options
     */
    constructor(url: string | URL, token: string | (() => string | Promise<string>), { silenceMs, retryForMs, onRetry }: import("./values.js").ClientOptions);
    /**
     * The whole answer, tried for as long as that may help.
     * @param {Call} call
     */
    text(call: Call): Promise<string>;
    /**
     * One try. Only waiting for the network counts as silence, so a slow caller breaks nothing.
     * @param {Call} call
     * @returns {AsyncGenerator<string, void>}
     */
    chunks({ target, headers, body, mediaType, signal }: Call): AsyncGenerator<string, void>;
    /**
     * Waits until the next try, or throws the error.
     * @param {TailspoolError} error
     * @param {number} failures Before this one.
     * @param {AbortSignal} [signal]
     */
    pause(error: TailspoolError, failures: number, signal?: AbortSignal): Promise<void>;
}
