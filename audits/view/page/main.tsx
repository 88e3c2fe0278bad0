/*! Includes Preact (MIT licence, copyright Jason Miller) and jsdiff (BSD 3-Clause licence, copyright Kevin Decker). */
import { render } from "preact";
import { useEffect, useErrorBoundary } from "preact/hooks";
import { type Document, IS_SERVED, Pulse, usePulse } from "./data.ts";
import { Episode } from "./episode.tsx";
import { Files, Reads } from "./files.tsx";
import { onKey, restoreTheme, SECTIONS, toggleTheme } from "./keyboard.ts";
import { type Element, Load, plain, Tabs } from "./parts.tsx";
import { Questions } from "./questions.tsx";
import { to, useRoute } from "./route.ts";
import { RunPage, Runs } from "./runs.tsx";
import { Commit, Timeline } from "./timeline.tsx";

const SECTION_OF: Record<string, string> = { commit: "log", run: "runs", episode: "runs" };

function Page({ home, route: [page, first, second, third] }: { home: Document<"home">; route: string[] }): Element {
  const { branches } = home;
  const [fault] = useErrorBoundary();
  if (fault)
    return (
      <p role="alert" class="notice">
        This could not be shown: {plain(`${fault}`)}
      </p>
    );
  if (branches.length === 0)
    return <p class="dim">This workspace has no memory yet. It shows here once a run begins.</p>;
  if (!page || page === "log") return <Timeline branches={branches} branch={first ?? "main"} from={second ?? ""} />;
  if (page === "files") return <Files home={home} at={first ?? "heads/main"} path={second} line={Number(third)} />;
  if (page === "reads") return <Reads branches={branches} branch={first ?? "main"} />;
  if (page === "questions") return <Questions branches={branches} branch={first ?? "main"} />;
  if (page === "runs") return <Runs />;
  if (page === "commit" && first) return <Commit revision={first} />;
  if (page === "run" && first) return <RunPage id={first} />;
  if (page === "episode" && first && second) return <Episode run={first} id={second} />;
  return (
    <p role="alert" class="notice">
      There is no such page.
    </p>
  );
}

function App(): Element {
  const route = useRoute();
  const pulse = usePulse();
  const page = route[0] || "log";
  const place = plain(route.slice(0, 3).join(" "));
  useEffect(() => {
    document.title = `rsi ${place}`;
    document.querySelector("main")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  return (
    <Pulse.Provider value={pulse}>
      <Load<"home"> of={["home"]}>
        {(home) => (
          <>
            <header class="top">
              <b>rsi</b>
              <span class="dim">{plain(home.name)}</span>
              <Tabs
                label="Sections"
                links={SECTIONS.map(([text, name]) => [text, to(name)])}
                current={to(SECTION_OF[page] ?? page)}
              />
              <span class="dim" role="status">
                {IS_SERVED ? (pulse === null ? "The server has stopped" : "Following") : "Static copy"}
              </span>
              <button type="button" onClick={toggleTheme}>
                Light or dark
              </button>
            </header>
            <main tabIndex={-1}>
              <Page key={`${page} ${route[1]}`} home={home} route={route} />
            </main>
            <footer class="dim">
              <kbd>1</kbd>–<kbd>5</kbd> sections · <kbd>j</kbd> <kbd>k</kbd> next and previous · <kbd>Enter</kbd> open ·{" "}
              <kbd>t</kbd> light or dark
            </footer>
          </>
        )}
      </Load>
    </Pulse.Provider>
  );
}

restoreTheme();
addEventListener("keydown", onKey);
render(<App />, document.body);
