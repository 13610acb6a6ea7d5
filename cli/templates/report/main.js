// The text and the runs come first: laying out a large graph blocks the page for a while.
const MAX_AUTOMATIC_EDGES = 600;

function startArticle({ prefix, graph, runs }) {
  const getPart = (name) => document.getElementById(prefix + name);
  let highlightRun = () => {};
  const refreshPlayer = runs.length ? startPlayer(runs, getPart, (...frames) => highlightRun(...frames)) : () => {};

  function startLayout() {
    const note = getPart("note");
    getPart("draw").hidden = true;
    note.textContent = "Laying out the diagram…";
    setTimeout(() => {
      try {
        highlightRun = drawDiagram(graph, prefix, getPart);
      } catch (error) {
        note.textContent = `The layout failed (${error}). Try statebound diagram --format dot.`;
        getPart("canvas").replaceChildren(note);
      }
      refreshPlayer();
    }, 20);
  }

  if (graph.edges.length <= MAX_AUTOMATIC_EDGES) {
    startLayout();
  } else {
    getPart("note").textContent = `This diagram has ${graph.edges.length} arrows, so its layout may take minutes.`;
    Object.assign(getPart("draw"), { hidden: false, onclick: startLayout });
  }
}

async function copyScenario({ currentTarget: button }) {
  const details = button.nextElementSibling;
  const scenario = details.querySelector("pre");
  try {
    await navigator.clipboard.writeText(scenario.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served over plain HTTP, or in a sandboxed frame, has no clipboard access.
    details.open = true;
    getSelection().selectAllChildren(scenario);
    button.textContent = "Selected: press Ctrl+C or ⌘C";
  }
}

JSON.parse(document.getElementById("data").textContent).forEach(startArticle);
for (const button of document.querySelectorAll("[data-copy]")) button.onclick = copyScenario;
