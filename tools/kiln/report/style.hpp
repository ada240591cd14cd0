// The report's style sheet: light or dark as the reader's system is, in two columns where there is room.
#pragma once

namespace kiln::cli::report {

inline constexpr const char* style_sheet = R"(
:root { color-scheme: light dark; --page: #f6f4f1; --card: #fff; --ink: #221f1c; --soft: #6b645c; --rule: #e6e1da;
  --c0: #d9560b; --c1: #1b6fc2; --c2: #12866a; --c3: #9a4bb8; --c4: #a98200; --c5: #c93a6c; --c6: #4a9fb5; --c7: #6f7a35 }
@media (prefers-color-scheme: dark) {
  :root { --page: #161413; --card: #211e1c; --ink: #eee9e3; --soft: #a8a097; --rule: #38332f;
    --c0: #ff8a45; --c1: #62aaf0; --c2: #43c6a2; --c3: #c98be2; --c4: #dfbc3f; --c5: #f27ba3; --c6: #8ad6e8; --c7: #aab863 }
}
.c0 { color: var(--c0) } .c1 { color: var(--c1) } .c2 { color: var(--c2) } .c3 { color: var(--c3) }
.c4 { color: var(--c4) } .c5 { color: var(--c5) } .c6 { color: var(--c6) } .c7 { color: var(--c7) }
* { box-sizing: border-box; min-width: 0 }
body { max-width: 1200px; margin: 0 auto; padding: 24px clamp(12px, 3vw, 28px); background: var(--page); color: var(--ink);
  font: 14px/1.45 Inter, system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 28px; line-height: 1.2 }
h2 { margin: 20px 0 12px; font-size: 17px }
h3 { margin: 0 0 12px; font-size: 15px }
b { font-weight: 600 }
small, .note, dt, .number { color: var(--soft); font-size: 12.5px; font-weight: 400 }
.brand { margin: 0; color: var(--c0); font-weight: 700 }
.note { margin: 10px 0 0 }
.warning { margin: 0 0 12px; padding: 8px 12px; border-left: 3px solid var(--c4); background: var(--card) }
.card, .tiles div { padding: 16px; border: 1px solid var(--rule); border-radius: 10px; background: var(--card) }
.card, .tiles { margin-bottom: 12px }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)); gap: 12px }
.tiles div { padding: 12px 16px }
.tiles b { display: block; font-size: 24px; line-height: 1.25 }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 0 12px }
.name { display: inline-flex; gap: 8px; align-items: baseline }
.number { flex: none; width: 2em; text-align: right }
.gain, .effect { display: grid; gap: 0 12px; align-items: center; padding: 3px 0 }
.gain { grid-template-columns: 6fr 4fr 4.2em 11.5em }
.effect { grid-template-columns: 1fr 1fr 4.2em }
.gain > b, .gain > small, .effect > b { text-align: right; font-variant-numeric: tabular-nums }
svg { display: block; overflow: visible; fill: currentColor }
svg * { fill: currentColor }
.bar { width: 100%; height: 14px }
.veil { fill: var(--card); opacity: .6 }
.one { stroke: var(--soft) }
figure { margin: 0 }
.plot { width: calc(100% - 56px); height: 230px; margin: 10px 10px 22px 46px }
.tick { color: var(--soft); font-size: 12px }
.across { margin-left: 36px; text-align: center }
.grid { stroke: var(--rule) }
.roof { stroke: var(--soft); stroke-width: 2; stroke-linecap: round }
.best { stroke: currentColor; stroke-width: 2; stroke-linecap: round }
.spot { stroke: var(--card); stroke-width: 1.5 }
.trial { color: var(--soft); opacity: .65 }
.label { font-size: 11px }
.legend { display: flex; flex-wrap: wrap; gap: 2px 14px; margin: 8px 0 0; font-size: 12.5px }
.legend i { display: inline-block; width: 9px; height: 9px; margin-right: 5px; border-radius: 50%; background: currentColor }
dl { display: grid; grid-template-columns: 7em 1fr; gap: 6px 12px; align-items: baseline; margin: 0 }
dd { margin: 0 }
.verdict { margin: 0 0 12px }
.verdict b { font-size: 24px }
details { padding: 7px 0; border-top: 1px solid var(--rule) }
summary { cursor: pointer }
details dl, details .pair { margin: 12px 0; gap: 6px 32px }
@media (max-width: 820px) {
  .pair { grid-template-columns: 1fr }
  details .pair { gap: 16px }
  .gain { grid-template-columns: 1fr 3.8em 10.5em; gap: 2px 8px; padding: 6px 0 }
  .gain .name { grid-column: 1 / -1 }
  .effect { grid-template-columns: 2fr 1fr 3.8em; gap: 0 8px }
  .name { display: inline }
  .number { margin-right: 8px }
  dl { grid-template-columns: 6em 1fr }
  details dl { gap: 6px 12px }
}
@media print { .card { break-inside: avoid } }
)";

}  // namespace kiln::cli::report
