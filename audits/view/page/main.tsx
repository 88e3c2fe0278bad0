/*! Includes Preact (MIT licence, copyright Jason Miller) and jsdiff (BSD 3-Clause licence, copyright Kevin Decker). */
import { render } from "preact";
import { useEffect, useErrorBoundary } from "preact/hooks";
import { Pulse, usePulse } from "./data.ts";
import { Episode } from "./episode.tsx";
import { Files, Reads } from "./files.tsx";
import { FileHistory, LineHistory, Search } from "./history.tsx";
import { onKey, restoreTheme, SECTIONS, toggleTheme } from "./keyboard.ts";
import { type Document, IS_SERVED } from "./loading.ts";
import { type Element, Load, plain, Tabs } from "./parts.tsx";
import { Questions } from "./questions.tsx";
import { isRevisit, rememberPositions, restorePosition, to, useRoute } from "./route.ts";
import { RunPage, Runs } from "./runs.tsx";
import { SideBySide } from "./side-by-side.tsx";
import { Commit, FirstSteps, Timeline } from "./timeline.tsx";

const SECTION_OF: Record<string, string> = {
  commit: "log",
  search: "log",
  history: "files",
  run: "runs",
  episode: "runs",
  task: "runs",
};

function Page({ home, route }: { home: Document<"home">; route: string[] }): Element {
  const [page, first, second, third, fourth] = route;
  const { branches } = home;
  const [fault] = useErrorBoundary();
  if (fault)
    return (
      <p role="alert" class="notice">
        This could not be shown: {plain(`${fault}`)}
      </p>
    );
  if (branches.length === 0) return <FirstSteps />;
  if (!page || page === "log") return <Timeline branches={branches} branch={first ?? "main"} from={second ?? ""} />;
  if (page === "files") return <Files home={home} at={first ?? "heads/main"} path={second} line={Number(third)} />;
  if (page === "reads") return <Reads branches={branches} branch={first ?? "main"} />;
  if (page === "questions") return <Questions branches={branches} branch={first ?? "main"} />;
  if (page === "runs") return <Runs />;
  if (page === "commit" && first) return <Commit revision={first} />;
  if (page === "run" && first) return <RunPage id={first} />;
  if (page === "search" && first && second) return <Search branch={first} text={second} />;
  if (page === "history" && first && second)
    return third ? <LineHistory at={first} path={second} line={third} /> : <FileHistory at={first} path={second} />;
  if (page === "task" && first && second) return <SideBySide run={first} task={second} chosen={[third, fourth]} />;
  if (page === "episode" && first && second) return <Episode run={first} id={second} wrote={third} />;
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
    if (!isRevisit()) scrollTo(0, 0);
  }, [place]);
  useEffect(() => (isRevisit() ? restorePosition() : undefined), [route]);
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
rememberPositions();
addEventListener("keydown", onKey);
render(<App />, document.body);
