"""The style sheet of HTML reports: light, dark and print, with system fonts only."""

STYLE = """
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b2330; --muted: #5d6879;
  --rule: #e1e5eb; --accent: #1f66c1; --good: #17794a; --warn: #9a6200; --bad: #c0322b; }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #11151b; --card: #1a2029; --ink: #e4e8ee; --muted: #98a3b3; --rule: #2d3644;
    --accent: #6aa8f5; --good: #55c58c; --warn: #e5b04f; --bad: #f2837b; }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, sans-serif; }
main { max-width: 1080px; margin: 0 auto; padding: 36px 24px 64px; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 28px; line-height: 1.2; letter-spacing: -.01em; }
h2 { margin: 40px 0 8px; font-size: 19px; }
h3 { margin: 24px 0 8px; font-size: 16px; }
p { margin: 8px 0; }
header { margin-bottom: 22px; }
header p, .note, dt, footer { color: var(--muted); }
footer { margin-top: 48px; font-size: 13px; }
nav { display: flex; flex-wrap: wrap; gap: 2px 18px; margin-top: 12px; font-size: 14px; }
a { color: var(--accent); text-decoration: none; }
.plain { --tone: var(--ink); } .good { --tone: var(--good); }
.warn { --tone: var(--warn); } .bad { --tone: var(--bad); }
.figure, .table, figure, details, dl, .notice { background: var(--card);
  border: 1px solid var(--rule); border-radius: 8px; }
.notice { margin: 12px 0; padding: 10px 14px; border-left: 4px solid var(--tone);
  white-space: pre-wrap; }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(190px, 1fr)); gap: 12px;
  margin: 12px 0; }
.figure { padding: 12px 14px; }
.figure b { display: block; color: var(--tone); font-size: 27px; line-height: 1.3; }
.figure span { color: var(--muted); font-size: 13px; font-weight: 600; }
.figure small { color: var(--muted); font-size: 12px; }
.table { margin: 12px 0; overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 14px; }
caption, figcaption { text-align: left; font-size: 14px; font-weight: 600; }
caption { padding: 12px 14px 2px; }
th, td { padding: 7px 14px; text-align: left; vertical-align: top; }
th { color: var(--muted); font-size: 13px; overflow-wrap: normal; }
td { border-top: 1px solid var(--rule); white-space: pre-wrap; overflow-wrap: normal; }
td.long { overflow-wrap: anywhere; min-width: 16em; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
td.number { white-space: nowrap; }
dl { display: grid; grid-template-columns: fit-content(35%) 1fr; gap: 5px 24px; margin: 12px 0;
  padding: 12px 14px; font-size: 14px; }
dd { margin: 0; white-space: pre-wrap; }
details { margin: 6px 0; padding: 8px 14px; }
details:not(.plain) { border-left: 4px solid var(--tone); }
summary { cursor: pointer; font-size: 14px; }
summary .note { margin-left: 10px; }
.speaker { margin: 10px 0 2px; color: var(--muted); font-size: 12px; font-weight: 600; }
pre { margin: 0 0 6px; padding: 8px 10px; max-height: 30em; overflow-y: auto; border-radius: 6px;
  background: var(--page); white-space: pre-wrap; font: 13px/1.45 ui-monospace, Menlo, monospace; }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(400px, 100%), 1fr));
  gap: 12px; margin: 12px 0; align-items: start; }
figure { margin: 0; padding: 12px 14px; break-inside: avoid; }
figure.wide { grid-column: 1 / -1; }
svg { display: block; width: 100%; margin-top: 8px; }
text { fill: var(--ink); font-size: 12px; dominant-baseline: central; }
text.muted { fill: var(--muted); font-size: 11px; } text.inverse { fill: var(--card); }
.middle { text-anchor: middle; } .end { text-anchor: end; }
.grid { stroke: var(--rule); } .guide { stroke: var(--muted); stroke-dasharray: 4 4; }
.interval { stroke: var(--ink); stroke-width: 1.2; }
.curve path { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round; }
.curve circle, .bar { fill: currentColor; } .bar { fill-opacity: .8; }
.tile { fill: var(--accent); } .empty { fill: var(--page); }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; margin: 6px 0 0; padding: 0;
  list-style: none; font-size: 13px; }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 6px;
  border-radius: 2px; background: currentColor; }
.c0 { color: #2f7ed8; } .c1 { color: #e58a00; } .c2 { color: #009e73; } .c3 { color: #cc79a7; }
.c4 { color: #56b4e9; } .c5 { color: #d5461e; } .c6 { color: #8a6fd1; } .c7 { color: #8b929c; }
"""
