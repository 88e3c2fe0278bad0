import { tmpdir } from "node:os";
import { join } from "node:path";
import type Docker from "dockerode";
import { sha256 } from "../../primitives/files.ts";
import { withLockedFile } from "../../primitives/locks.ts";
import type { Listed, ProgramFiles } from "../contract.ts";
import { packFiles } from "../files/archive.ts";
import { openAll, streamArchive } from "../files/folder.ts";
import { folderOfProgram, listFolder } from "../files/listing.ts";
import { removeContainer } from "./container.ts";

const PLACE = "/program";
/** Written last, so that a volume which a killed run left half full is filled again. */
const COMPLETE = ".complete";

/** Keeps each outside agent's program in a volume. The engine may be on another machine, so no host path is mounted. */
export class DockerPrograms {
  readonly #docker: Docker;
  readonly #labels: Record<string, string>;
  readonly #volumes = new Map<ProgramFiles, Promise<string>>();

  constructor(docker: Docker, workspace: string) {
    this.#docker = docker;
    this.#labels = { "rsi.workspace": workspace };
  }

  /** `image` is any that the engine has. The volume is filled through a container of it, which is never started. */
  volumeOf(program: ProgramFiles, image: string): Promise<string> {
    const volume = this.#volumes.get(program) ?? this.#fill(listFolder(folderOfProgram(program)), image);
    this.#volumes.set(program, volume);
    return volume;
  }

  /** Removes those of this workspace, and counts them. */
  async clear(): Promise<number> {
    const label = Object.entries(this.#labels).map((pair) => pair.join("="));
    const { Volumes } = await this.#docker.listVolumes({ filters: { label } });
    for (const { Name } of Volumes ?? []) await this.#docker.getVolume(Name).remove();
    return Volumes?.length ?? 0;
  }

  async #fill(listing: readonly Listed[], image: string): Promise<string> {
    const name = `rsi-agent-${sha256(JSON.stringify([this.#labels, listing])).slice(0, 32)}`;
    await this.#docker.createVolume({ Name: name, Labels: this.#labels });
    const container = await this.#docker.createContainer({
      Image: image,
      Cmd: ["true"],
      Labels: this.#labels,
      HostConfig: { Mounts: [{ Type: "volume", Source: name, Target: PLACE }] },
    });
    await withLockedFile(join(tmpdir(), `${name}.lock`), async () => {
      if (await container.infoArchive({ path: `${PLACE}/${COMPLETE}` }).then(Boolean, () => false)) return;
      await container.putArchive(streamArchive(openAll(listing)), { path: PLACE });
      const mark = await packFiles([{ path: COMPLETE, content: Buffer.alloc(0), executable: false }]);
      await container.putArchive(mark, { path: PLACE });
    }).finally(() => removeContainer(container));
    return name;
  }
}
