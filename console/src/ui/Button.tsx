import type { LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

interface Props extends ComponentProps<"button"> {
  icon?: LucideIcon;
  tone?: "primary" | "danger" | "quiet";
}

export function Button({ icon: Icon, tone, children, className = "", ...rest }: Props) {
  return (
    <button type="button" className={`button ${tone ?? ""} ${className}`} {...rest}>
      {Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, keys, ...rest }: Props & { icon: LucideIcon; label: string; keys?: string }) {
  return (
    <Button tone="quiet" className="square" aria-label={label} title={keys ? `${label} (${keys})` : label} {...rest} />
  );
}
