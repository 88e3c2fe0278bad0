import { type Message, type Model, ModelError, type ModelRequest } from "./model.ts";

const NOTICE = "[You cannot see this image, since your server refuses it. Examine the file with a program instead.]";

function hasImage(message: Message): boolean {
  return message.role !== "assistant" && message.image !== undefined;
}

function withoutImages(request: ModelRequest): ModelRequest {
  const messages = request.messages.map((message) =>
    hasImage(message) ? { ...message, image: undefined, text: `${message.text}\n${NOTICE}` } : message,
  );
  return { ...request, messages };
}

/**
 * Lets a model that cannot see images go on. Servers word that refusal in many ways, so a refused request that has images
 * is sent once more without them. If that works and no image ever has, the model is sent no more.
 */
export function withImageFallback(complete: Model["complete"]): Model["complete"] {
  let canSee: boolean | undefined;
  return async (request, signal) => {
    if (!request.messages.some(hasImage)) return complete(request, signal);
    try {
      if (canSee !== false) {
        const reply = await complete(request, signal);
        canSee = true;
        return reply;
      }
    } catch (error) {
      if (!(error instanceof ModelError) || error.kind !== "rejected") throw error;
      const message = `${error.message} It goes on without images; --vision-model can describe them.`;
      await request.onRetry?.({ message, spentMs: 0, delayMs: 0, mayBeBilled: false, lacksImages: true });
    }
    const reply = await complete(withoutImages(request), signal);
    canSee ??= false;
    return reply;
  };
}
