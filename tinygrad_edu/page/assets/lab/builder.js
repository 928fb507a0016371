// The controls that change the set-up: settings, layers, typed weights, links and experiments.

const TYPED = Object.keys(SETTINGS).filter((name) => $(`set-${name}`));

const fill = (menu, pairs) =>
  menu.replaceChildren(...Array.from(pairs, ([value, text]) => new Option(text, value)));

/** Do something for the reader, and say whether it was done. If it is refused, say why. */
function attempt(action, preface = "") {
  try {
    action();
    return true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    say(preface + error.message, "warning refusal");
    drawSettings();
    return false;
  }
}

/** A new network starts afresh. New points or another way to step leave the weights as they are. */
function change(changes) {
  const touches = (...names) => names.some((name) => name in changes);
  const next = { ...setup, ...changes };
  if (touches("data", "hidden", "loss", "seed")) delete next.weights;
  if (touches("data")) delete next.points;
  if (touches("data") && !lossesFor(DATA.sources[next.data]).includes(next.loss))
    next.loss = "squared";
  return attempt(() => {
    let fresh = run;
    if (touches("data", "hidden", "activation", "loss", "seed", "weights")) fresh = newRun(next);
    else if (touches("points")) fresh = newRun(next, run.frames[state.frame].weights);
    const goesOn = training;
    if (touches("points"))
      say("The weights are kept, and the epochs count from 0. Go on uses them; Train starts anew.");
    else if (next.weights)
      say("Runs now start from the typed weights, until the data, layers, loss or seed change.");
    else say(setup.weights ? "New weights have replaced the typed ones." : "");
    replaceRun(fresh, next);
    writeAddress();
    if (goesOn) goOn();
  });
}

/** Set up what a link's fragment describes, and leave it to the reader to start. */
function follow(fragment) {
  attempt(() => {
    if (FIXED) refuse("Its network is fixed.");
    const next = setupFrom(fragment);
    replaceRun(newRun(next), next);
    $("settings").open = innerWidth > 700; // on a phone they would push the plot out of sight
    const ready = next.weights ? "Its weights are set by hand" : "The run is set up";
    say(`${ready}. Press Train to ${next.weights ? "train from them" : "start it"}.`);
  }, "This page cannot follow the link. ");
}

/** Follow a link. An empty one stands for the first run. */
function visit(fragment) {
  if (fragment) return follow(fragment);
  replaceRun(FIRST_RUN, DATA.setup);
  say("");
  judge();
}

function typeWeight() {
  attempt(() => {
    const w = readAs(WEIGHT, "A weight", $("weight").value);
    const frame = run.frames[state.frame];
    const isBlownUp =
      trainLoss(frame) > 10 * Math.max(blankLoss(task), trainLoss(run.frames[0])) ||
      frame.weights.some((weight) => Math.abs(weight) > LIMITS.size);
    const { weights } = isBlownUp ? newRun(setup).frames[0] : frame;
    halt();
    const isDone = change({
      weights: [...weights.with(placeOfWeight(run.layers, state.chosen), w)],
    });
    if (isDone && isBlownUp)
      say("The other weights had blown up, so they are back at their start.");
  });
  update({ typing: false });
}

/** Above each hidden layer: its width, between buttons that change it. Focus stays on its button. */
function drawWidths() {
  const { hidden } = setup;
  const focused = document.activeElement.id;
  const button = (k, by, label) => {
    const attributes = { id: `${label}-${k}`, "aria-label": `${label} a unit in layer ${k + 1}` };
    const element = html("button", attributes, by > 0 ? "+" : "−");
    element.onclick = () => change({ hidden: hidden.with(k, hidden[k] + by).filter(Boolean) });
    return element;
  };
  const width = (n, k) => (FIXED ? [n] : [button(k, -1, "Remove"), n, button(k, 1, "Add")]);
  const cells = [["inputs"], ...hidden.map(width), ["output"]];
  put(
    "widths",
    cells.map((cell) => html("span", {}, cell)),
  );
  if (focused) ($(focused) ?? $("remove-layer")).focus({ preventScroll: true });
}

function drawSettings() {
  const names = (list) => list.map((name) => [name, DATA.titles[name] ?? name.replace("_", " ")]);
  fill(
    $("set-data"),
    TOYS.map((name) => [name, DATA.sources[name].title]),
  );
  fill($("set-activation"), names(Object.keys(ACTIVATIONS)));
  fill($("set-loss"), names(lossesFor(task.source)));
  for (const name of TYPED) $(`set-${name}`).value = writeSetting(name, setup[name]);
  const adding = $("adding").value;
  const kinds = task.classes?.map((name) => `Click adds ${name}`) ?? ["Click adds a point"];
  fill($("adding"), [["", "Click selects"], ...kinds.entries()]);
  $("adding").value = adding < kinds.length ? adding : "";
  $("adding").hidden = FIXED || !takesPoints(task.source);
  $("forget").hidden = !setup.points;
  $("remove-layer").ariaDisabled = !setup.hidden.length; // `disabled` would drop the focus
  $("experiments").value = experimentOf(setup) < 0 ? "" : experimentOf(setup);
  put("experiment", EXPERIMENTS[experimentOf(setup)]?.[1] ?? []);
  drawWidths();
  drawShare();
}

function connectBuilder() {
  for (const name of TYPED)
    $(`set-${name}`).onchange = ({ target }) =>
      attempt(() => change({ [name]: readSetting(name, target.value) }));
  $("add-layer").onclick = () => change({ hidden: [...setup.hidden, setup.hidden.at(-1) ?? 4] });
  $("remove-layer").onclick = () =>
    setup.hidden.length && change({ hidden: setup.hidden.slice(0, -1) });
  $("forget").onclick = () => change({ points: undefined }) && $("adding").focus();
  $("weight").readOnly = FIXED;
  $("weight").oninput = () => (state.typing = true);
  $("weight").onblur = () => (state.typing = false);
  $("weight").onchange = typeWeight;
  // A press elsewhere enters what was typed, before that press can redraw the box.
  const leave = ({ target }, box = document.activeElement) =>
    target !== box && box.matches("[type=text]") && box.blur();
  document.addEventListener("pointerdown", leave, { capture: true });
  $("set-data").parentElement.hidden = !TOYS.length;
  const titles = TOYS.length ? EXPERIMENTS.map(([title], i) => [i, title]) : [];
  $("experiments").append(
    ...[...titles, ["first", "Back to the first run"]].map(([i, title]) => new Option(title, i)),
  );
  if (!TOYS.length) $("experiments")[0].text = "Start over…";
  $("experiments").onchange = ({ target }) => {
    visit(EXPERIMENT_LINKS[target.value]);
    writeAddress();
  };
  $("download").onclick = downloadModel;
  $("link").onfocus = () => $("link").select();
  $("copy").onclick = copyLink;
  window.onhashchange = () => visit(location.hash.slice(1));
}
