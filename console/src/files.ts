import { pretty } from "./json";

export function downloadJson(name: string, value: unknown) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([pretty(value)], { type: "application/json" }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}

export function chooseFile(accept: string, onChosen: (file: File) => void) {
  const input = Object.assign(document.createElement("input"), { type: "file", accept });
  input.addEventListener("change", () => input.files?.[0] && onChosen(input.files[0]));
  input.click();
}
