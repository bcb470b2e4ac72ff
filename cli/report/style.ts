export const STYLE = `
:root { color-scheme: light dark;
  --page: light-dark(#f5f6f8, #0f1318); --card: light-dark(#fff, #181d24); --rule: light-dark(#e3e6eb, #2a313b);
  --ink: light-dark(#1a2029, #e5e9ef); --soft: light-dark(#5d6775, #98a3b2); --old: light-dark(#c3c9d2, #4a5361);
  --good: light-dark(#12805c, #3fc796); --warn: light-dark(#a15c00, #f0b04a); --bad: light-dark(#c62f3e, #ff7b86);
  --blue: light-dark(#2b6cd4, #6aa4ff) }
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 1120px; padding: 28px 24px; background: var(--page); color: var(--ink);
  font: 14px/1.45 Inter, system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 24px } h2 { margin: 0 0 8px; font-size: 15px }
p { margin: 4px 0 } small, .note, .legend, dt, footer { color: var(--soft); font-size: 12px }
article + article { margin-top: 48px } footer { margin-top: 12px }
.good { --mood: var(--good) } .warn { --mood: var(--warn) } .bad { --mood: var(--bad) }
.badge { margin-left: 8px; padding: 3px 11px; border-radius: 99px; font-size: 13px; vertical-align: 4px;
  color: var(--card); background: var(--mood) }
.message { margin-top: 10px; padding: 8px 12px; border-left: 3px solid var(--mood); background: var(--card); white-space: pre-wrap }
section, dl > div { padding: 14px 18px; background: var(--card); border: 1px solid var(--rule); border-radius: 10px }
section { margin-top: 12px }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 12px; margin: 16px 0 0 }
dd { margin: 0; font-size: 22px; font-weight: 600; color: var(--mood, inherit) }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; margin-bottom: 10px }
.legend i { display: inline-block; width: 14px; margin-right: 6px; vertical-align: middle }
.lane { display: grid; grid-template-columns: min(250px, 35%) 1fr; column-gap: 12px; align-items: center; font-size: 13px }
.lane > :first-child, figcaption b { overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.node:hover { background: var(--page) }
.track { position: relative; height: 20px }
.node .track { background: linear-gradient(to right, var(--rule) 1px, transparent 1px) 0 0 / var(--tick) 100% }
.track i { position: absolute; top: 50%; min-width: 2px; transform: translateY(-50%) }
.lanes { position: relative } .lanes:has(.gaps) { padding-top: 18px }
.gaps { position: absolute; inset: 0; align-items: stretch; pointer-events: none } .gaps > div { position: relative }
.gaps b { position: absolute; height: 100%; border-left: 1.5px dotted var(--ink) } .gap { stroke: var(--ink); stroke-dasharray: 1.5 2.5 }
.gaps span { position: absolute; left: 0; padding: 0 4px; font-size: 11px; white-space: nowrap; background: var(--card) } .late span { left: auto; right: 2px }
.runs th:first-child { width: 26% }
.axis { overflow: clip; overflow-clip-margin: 16px }
.axis span { position: absolute; transform: translateX(-50%); color: var(--soft); font-size: 11px; white-space: nowrap }
i { height: 12px; border-radius: 2px }
.queued, .skipped, .current { height: 3px } .queued, .skipped { background: var(--old) } .current { background: var(--good) }
.launching { background: #8fb8f5 } .proving { background: #2b6cd4 } .upgrading { background: #1a9fb0 }
.draining { background: #f0a232 } .detaching { background: #9b6bdc } .standby { background: #c9b48a } .terminating { background: #6b7482 }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(290px, 100%), 1fr)); gap: 18px 28px }
figure { margin: 0; min-width: 0 } figcaption > * { display: block; font-size: 13px } .verdict { color: var(--mood) }
figure .note { display: flex; justify-content: space-between; gap: 12px; margin-left: 26px }
figure .note :last-child { white-space: nowrap }
.plot { position: relative; margin: 12px 0 6px 26px }
.plot span { position: absolute; right: calc(100% + 6px); transform: translateY(-50%); color: var(--soft); font-size: 11px; white-space: nowrap }
svg { display: block; width: 100%; height: 84px; overflow: visible } path { fill: none; vector-effect: non-scaling-stroke }
.area { fill: var(--blue); opacity: .1 } .ready { stroke: var(--blue); stroke-width: 1.75 }
.floor { stroke: var(--bad); stroke-width: 1.25; stroke-dasharray: 4 3 }
.legend .key-floor { width: 20px; border-radius: 0 }
.key-ready { height: 0; border-top: 2px solid var(--blue) } .key-floor { height: 0; border-top: 2px dashed var(--bad) }
.value { stroke: var(--blue); stroke-width: 1.75; stroke-linecap: round }
.checks :is(.plot, .outcomes, figure .note) { margin-left: 48px } .outcomes i { height: 8px; border-radius: 0 }
i.pass { background: var(--good) } i.fail { background: var(--bad) } i.unknown { background: var(--warn) }
summary { margin: 12px 0; cursor: pointer }
.wait { grid-template-columns: min(250px, 35%) 1fr 96px } .wait > :last-child { text-align: right }
.wait small { display: inline-block; width: 32px } .wait i { background: var(--blue) } .rest i { background: var(--old) }
.part { color: var(--soft) } .part > :first-child { padding-left: 16px } .part i { height: 6px; opacity: .5 }
table { width: 100%; margin: 8px 0; border-collapse: collapse; table-layout: fixed } th:first-child { width: 36% }
th, td { padding: 4px 12px 4px 0; text-align: left; vertical-align: top; border-bottom: 1px solid var(--rule) }
th { color: var(--soft); font-size: 12px; font-weight: 400 } td:last-child { color: var(--mood, inherit) }
ul { margin: 4px 0; padding-left: 20px } li small { display: block }
@media print { * { print-color-adjust: exact } figure, .lane { break-inside: avoid } }
`;
