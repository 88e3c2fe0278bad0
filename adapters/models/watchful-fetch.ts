/** Node's own fetch gives up after this long, whatever an SDK is told. */
export const MAX_IDLE_SECONDS = 300;

/** A fetch that fails when the server goes silent, before the headers or within the body. No SDK timeout covers both. */
export function watchfulFetch(idleSeconds = MAX_IDLE_SECONDS): typeof fetch {
  return async (url, init) => {
    const silence = new AbortController();
    const stalled = new Error(`the server sent nothing for ${idleSeconds} s`);
    const timer = setTimeout(() => silence.abort(stalled), idleSeconds * 1000).unref();
    const signal = AbortSignal.any([silence.signal, ...(init?.signal ? [init.signal] : [])]);
    const response = await fetch(url, { ...init, signal });
    const watched = new TransformStream({
      transform(chunk, controller) {
        timer.refresh();
        controller.enqueue(chunk);
      },
      flush: () => clearTimeout(timer),
    });
    return new Response(response.body?.pipeThrough(watched), response);
  };
}
