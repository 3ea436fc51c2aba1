import { ChevronDown, ChevronRight } from "lucide-react";
import { Fragment, useState, type ReactNode } from "react";
import { IconButton } from "./Button";
import { JsonText } from "./JsonText";
import { Table } from "./parts";

export interface Column<T> {
  title: string;
  className?: "number" | "fill" | "bounded" | "time";
  cell: (item: T) => ReactNode;
}

interface Props<T> {
  label: string;
  items: T[];
  columns: Column<T>[];
  identify: (item: T) => string;
  /** The parts that a row shows in full when it is opened. */
  details: (item: T) => Record<string, unknown>;
}

export function RecordTable<T>({ label, items, columns, identify, details }: Props<T>) {
  const [opened, setOpened] = useState<string>();
  const headings = columns.map(({ title, className }) => (className === "number" ? `>${title}` : title));
  return (
    <Table label={label} columns={[" ", ...headings]}>
      {items.map((item) => {
        const id = identify(item);
        const isOpen = id === opened;
        return (
          <Fragment key={id}>
            <tr>
              <td className="expander">
                <IconButton
                  icon={isOpen ? ChevronDown : ChevronRight}
                  label="Show in full"
                  aria-expanded={isOpen}
                  onClick={() => setOpened(isOpen ? undefined : id)}
                />
              </td>
              {columns.map(({ title, className, cell }) => (
                <td key={title} className={className}>
                  {cell(item)}
                </td>
              ))}
            </tr>
            {isOpen && (
              <tr className="record-details">
                <td />
                <td colSpan={columns.length}>
                  <dl className="facts">
                    {Object.entries(details(item)).map(
                      ([name, value]) =>
                        value !== undefined && (
                          <Fragment key={name}>
                            <dt>{name}</dt>
                            <dd>
                              <JsonText value={value} block />
                            </dd>
                          </Fragment>
                        ),
                    )}
                  </dl>
                </td>
              </tr>
            )}
          </Fragment>
        );
      })}
    </Table>
  );
}

export const keyAndValue: Column<{ key: unknown; value: unknown }>[] = [
  { title: "Key", className: "bounded", cell: ({ key }) => <JsonText value={key} /> },
  { title: "Value", className: "fill", cell: ({ value }) => <JsonText value={value} /> },
];
