import { type Image, outputLimitOf } from "../../adapters/models/model.ts";
import { messageOf } from "../../primitives/errors.ts";
import { quote } from "../../sandbox/channel.ts";
import type { ProgramResult, Sandbox } from "../../sandbox/contract.ts";
import { windowOf } from "../context.ts";
import type { Conversation } from "../loop/conversation.ts";
import { type ToolResult, Transcript } from "../loop/transcript.ts";
import type { LookArguments } from "./specs.ts";

const MAX_FILE_MB = 32;
const MAX_SOURCE_PIXELS = 100_000_000;
/** The largest image that every provider takes without scaling it again, which would shift coordinates. */
const MAX_SIDE = 1568;
const MAX_PIXELS = 1_150_000;
const MAX_PNG_BYTES = 1 << 20;
/** PNG, JPEG, GIF, WebP and TIFF. The host decodes nothing else from a sandbox: an SVG, for one, can name host files. */
const SIGNATURE = /^(89504e47|ffd8ff|47494638|52494646.{8}57454250|49492a00|4d4d002a)/;

const CAPTURE = `
if [ -z "$DISPLAY" ]; then
  for socket in /tmp/.X11-unix/X*; do [ -S "$socket" ] && export DISPLAY=":\${socket##*X}"; done
fi
[ -n "$DISPLAY" ] || { echo "there is no display in this sandbox"; exit 1; }
shot=/scratch/.rsi-screen.png
rm -f $shot
{ import -silent -window root $shot || scrot $shot; } >/dev/null 2>&1 ||
  { echo "the display $DISPLAY could not be captured; that needs ImageMagick's import, or scrot"; exit 1; }
cat $shot`;

/** The `look` tool. Whatever is wrong with the file is told to the model. */
export async function look(
  conversation: Conversation,
  sandbox: Sandbox,
  { path, region }: LookArguments,
): Promise<ToolResult> {
  const refused = (reason: string): ToolResult => ({
    text: `Cannot show ${path}: ${reason.trim()}.`,
    ending: "no image",
  });
  const { signal, limits, models } = conversation.context;
  const read = `[ -f ${quote(path)} ] || { echo "there is no such file"; exit 1; }; head -c ${(MAX_FILE_MB << 20) + 1} <${quote(path)}`;
  const code = path === "screen" ? CAPTURE : read;
  const program = {
    language: "sh",
    code,
    timeoutMs: limits.stepTimeoutMs,
    maxOutputBytes: MAX_FILE_MB << 20,
    signal,
  } as const;
  const captured = path === "screen" && (await sandbox.screenshot?.());
  const file: ProgramResult = captured
    ? { exitCode: 0, timedOut: false, output: captured }
    : await sandbox.run(program);
  if (file.exitCode !== 0) return refused(file.timedOut ? "it took too long" : file.output.toString("utf8", 0, 300));
  if (file.overflow) return refused(`it is larger than ${MAX_FILE_MB} MB`);
  if (!SIGNATURE.test(file.output.toString("hex", 0, 12)))
    return refused("it is not a PNG, JPEG, GIF, WebP or TIFF image; convert it first");

  const { default: sharp } = await import("sharp");
  let view: { text: string; image: Image };
  try {
    view = await fit(sharp(file.output, { limitInputPixels: MAX_SOURCE_PIXELS, autoOrient: true }), region);
  } catch (error) {
    return refused(messageOf(error));
  }
  if (!models.vision) return { ...view, ending: "image" };

  const { conversation: id, episode } = conversation.config;
  const describer = new Transcript(conversation.context, {
    conversation: `${id}.look-${conversation.probes.length + 1}`,
    role: "vision",
    episode,
    model: models.vision,
    system: conversation.context.prompts.fill("describe-image"),
    tools: [],
  });
  describer.say(view.text, view.image);
  const { text } = await describer.ask(outputLimitOf(models.vision, windowOf(conversation.context, models.vision)));
  return { text: `${view.text} Another model describes it:\n${text || "(it gave no description)"}`, ending: "image" };
}

async function fit(
  source: import("sharp").Sharp,
  region: LookArguments["region"],
): Promise<{ text: string; image: Image }> {
  const whole = (await source.metadata()).autoOrient;
  const { x: left = 0, y: top = 0, ...asked } = region ?? { x: 0, y: 0, ...whole };
  const width = Math.min(asked.width, whole.width - left);
  const height = Math.min(asked.height, whole.height - top);
  if (width < 1 || height < 1) throw new Error(`the region lies outside its ${whole.width}x${whole.height} pixels`);

  const scale = Math.min(1, MAX_SIDE / Math.max(width, height), Math.sqrt(MAX_PIXELS / (width * height)));
  const [shownWidth = 1, shownHeight = 1] = [width, height].map((side) => Math.max(1, Math.floor(side * scale)));
  const shown = source.extract({ left, top, width, height }).resize(shownWidth, shownHeight, { fit: "fill" });
  const png = await shown.clone().png().toBuffer();
  const jpeg =
    png.length > MAX_PNG_BYTES
      ? await shown.flatten({ background: "white" }).jpeg({ quality: 85 }).toBuffer()
      : undefined;
  const text = [
    `The image has ${whole.width}x${whole.height} pixels.`,
    ...(region ? [`This is the ${width}x${height} region at (${left}, ${top}).`] : []),
    ...(scale < 1
      ? [`It is shown at ${shownWidth}x${shownHeight}: multiply what you measure by ${(1 / scale).toFixed(3)}.`]
      : []),
  ].join(" ");
  return { text, image: { mediaType: jpeg ? "image/jpeg" : "image/png", base64: (jpeg ?? png).toString("base64") } };
}
