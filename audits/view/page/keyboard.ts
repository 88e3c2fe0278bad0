import { to } from "./route.ts";

export const SECTIONS = [
  ["Timeline", "log"],
  ["Files", "files"],
  ["Runs", "runs"],
  ["Reads", "reads"],
  ["Questions", "questions"],
] as const;

const THEME = "rsi-theme";

export function restoreTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

export function toggleTheme(): void {
  const isDark =
    (localStorage.getItem(THEME) ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "")) === "dark";
  localStorage.setItem(THEME, isDark ? "light" : "dark");
  restoreTheme();
}

function move(by: number): void {
  const items = [...document.querySelectorAll<HTMLElement>("[data-item]")];
  const at = items.indexOf(document.activeElement as HTMLElement);
  items[Math.min(items.length - 1, Math.max(0, at + by))]?.focus();
}

export function onKey({ key, altKey, ctrlKey, metaKey, target }: KeyboardEvent): void {
  if (altKey || ctrlKey || metaKey || target instanceof HTMLInputElement) return;
  const section = SECTIONS[Number(key) - 1];
  if (section) location.hash = to(section[1]);
  if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  if (key === "t") toggleTheme();
}
