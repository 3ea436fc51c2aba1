import { create } from "zustand";

export type Theme = "light" | "dark";

const KEY = "millrace.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

function current(): Theme {
  const chosen = localStorage.getItem(KEY);
  if (chosen === "light" || chosen === "dark") return chosen;
  return system.matches ? "dark" : "light";
}

export const useTheme = create<Theme>(current);

function apply() {
  document.documentElement.style.colorScheme = current();
  useTheme.setState(current(), true);
}

export function toggleTheme() {
  localStorage.setItem(KEY, current() === "dark" ? "light" : "dark");
  apply();
}

system.addEventListener("change", apply);
apply();
