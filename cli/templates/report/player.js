// Steps through the runs. Returns a function that shows the current step again.
function startPlayer(runs, getPart, highlightRun) {
  const [player, choice, steps] = ["player", "choice", "steps"].map(getPart);
  let run, frameIndex;

  function appendElement(parent, tag, text = "", className = "") {
    const node = parent.appendChild(document.createElement(tag));
    return Object.assign(node, { textContent: text, className });
  }

  function selectRun(index) {
    choice.value = index;
    run = runs[index];
    player.className = `player ${run?.kind ?? "idle"}`;
    if (!run) return highlightRun([]);
    const outcome = getPart("outcome");
    outcome.replaceChildren();
    run.outcome.forEach((text, index) => appendElement(outcome, index % 2 ? "code" : "span", text));
    steps.replaceChildren();
    run.frames.forEach(({ number, clock, events, notes, depth, headings, cycle }, index) => {
      const item = appendElement(steps, "li", "", cycle ? "cycle" : "");
      if (cycle && !run.frames[index - 1].cycle) appendElement(item, "div", "From here it repeats for ever", "repeats");
      item.classList.toggle("repeated", depth > 0);
      item.style.setProperty("--depth", Math.min(depth, 6));
      for (const heading of headings) appendElement(item, "div", heading, "iteration");
      appendElement(item, "span", number, "number");
      const label = appendElement(item, "span", events, "events");
      if (notes.length) appendElement(label, "small", notes.join("; "));
      if (clock) appendElement(item, "span", clock, "clock").title = "Time since the run was created";
      item.onclick = () => showFrame(index);
    });
    if (run.failure) appendElement(steps.lastChild, "div", "✗ The claim fails here", "failure");
    showFrame(0);
  }

  function showFrame(index) {
    const { frames } = run;
    frameIndex = Math.max(0, Math.min(index, frames.length - 1));
    steps.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const item = steps.children[frameIndex];
    item.setAttribute("aria-current", "step");
    steps.scrollTop = item.offsetTop - (steps.clientHeight - item.offsetHeight) / 2;
    getPart("position").textContent = `Step ${frames[frameIndex].number} of ${frames.at(-1).number.split("-").at(-1)}`;
    getPart("back").ariaDisabled = frameIndex === 0;
    getPart("next").ariaDisabled = frameIndex === frames.length - 1;
    showValues();
    highlightRun(frames, frames[frameIndex]);
  }

  function showValues() {
    const getValuesBefore = (end) => new Map(run.frames.slice(0, end).flatMap((frame) => frame.changed));
    const [oldValues, newValues] = [getValuesBefore(frameIndex), getValuesBefore(frameIndex + 1)];
    const changes = new Map(frameIndex ? run.frames[frameIndex].changed : []);
    const isChanged = ([name]) => changes.has(name);
    const failingValues = (frameIndex === run.frames.length - 1 && run.failure) || [];
    const groups = [
      ["These values break the claim", failingValues],
      ["Changed by this step", [...newValues].filter(isChanged)],
      ["Params", run.params],
      [frameIndex ? "Unchanged" : "First values", [...newValues].filter((pair) => !isChanged(pair))],
    ];
    const table = getPart("values");
    table.replaceChildren();
    for (const [title, values] of groups) {
      if (values.length) appendElement(appendElement(table, "tr", "", "heading"), "th", title).colSpan = 2;
      for (const [name, value] of values) {
        const changed = values !== failingValues && changes.has(name);
        const row = appendElement(table, "tr", "", values === failingValues ? "failing" : changed ? "changed" : "");
        appendElement(row, "th", name);
        const cell = appendElement(row, "td");
        if (changed) cell.append(appendElement(cell, "del", oldValues.get(name)), " → ");
        appendElement(cell, changed ? "ins" : "span", value);
      }
    }
  }

  choice.onchange = () => selectRun(choice.value);
  getPart("back").onclick = () => showFrame(frameIndex - 1);
  getPart("next").onclick = () => showFrame(frameIndex + 1);
  for (const button of getPart("top").querySelectorAll("[data-run]")) {
    button.onclick = () => {
      selectRun(button.dataset.run);
      getPart("stage").scrollIntoView();
      steps.focus({ preventScroll: true });
    };
  }
  document.addEventListener("keydown", (event) => {
    if (!run || event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.target.closest(".stage")?.contains(player) === false) return;
    // Once the player is scrolled away, the keys belong to the page again.
    const { top, bottom } = player.getBoundingClientRect();
    if (bottom < 0 || top > innerHeight) return;
    const keys = { ArrowLeft: frameIndex - 1, ArrowRight: frameIndex + 1, Home: 0, End: Infinity };
    if (event.target === steps) Object.assign(keys, { ArrowUp: frameIndex - 1, ArrowDown: frameIndex + 1 });
    if (!(event.key in keys)) return;
    event.preventDefault();
    showFrame(keys[event.key]);
  });
  selectRun(runs[0].kind === "counterexample" ? 0 : "");
  return () => run && showFrame(frameIndex);
}
