import type { Question } from "../../journal/questions.ts";
import { Badge, type Element, Load, plain, Tabs, Text } from "./parts.tsx";
import { to } from "./route.ts";

function Card({ question: { id, text, run, episode, times, also, answer } }: { question: Question }): Element {
  return (
    <section class="card">
      <header>
        <code>{id}</code> <Badge of={answer === null ? "open" : "answered"} />{" "}
        <a href={to("episode", run, episode)} data-item>
          episode {plain(episode)}
        </a>
        {times > 1 && <span class="dim"> · raised {times} times</span>}
      </header>
      <Text of={text} />
      {also.length > 0 && (
        <details>
          <summary>Other wordings</summary>
          {also.map((other) => (
            <Text key={other} of={other} />
          ))}
        </details>
      )}
      {answer === null ? (
        <Text of={`rsi teach "ANSWER" --question ${id}`} kind="code" />
      ) : (
        <Text of={`Answer: ${answer}`} />
      )}
    </section>
  );
}

export function Questions({ branches, branch }: { branches: string[]; branch: string }): Element {
  return (
    <>
      <h1>Questions for a person</h1>
      {branches.length > 1 && (
        <Tabs
          label="Branch"
          links={branches.map((name) => [name, to("questions", name)])}
          current={to("questions", branch)}
        />
      )}
      <Load<"questions"> of={["questions", branch]}>
        {(questions) => (
          <>
            {questions.length === 0 && <p class="dim">Practice has raised no question.</p>}
            {questions
              .toSorted((one, other) => Number(one.answer !== null) - Number(other.answer !== null))
              .map((question) => (
                <Card key={question.id} question={question} />
              ))}
          </>
        )}
      </Load>
    </>
  );
}
