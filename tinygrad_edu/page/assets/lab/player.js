// Time: training, one step at a time or on and on, and replaying a run.

const TRAINING_TIME = 8; // milliseconds for each picture, so that the controls still answer
const PICTURES = 300; // in a whole run, closer together at first, when most changes

let training = null;
let playing = null;
let examining = null;

function halt() {
  cancelAnimationFrame(training);
  clearInterval(playing);
  training = playing = null;
}

/** Make sure that the run can take a step from the frame on show, under the present set-up. */
function getReady() {
  halt();
  clearTimeout(examining);
  const refused = $("message").matches(".refusal"); // perhaps by the same click, as it left a box
  if (!refused) say("");
  if (!run.trainer || run.setup !== setup || state.frame < run.frames.length - 1) {
    replaceRun(continued(run, state.frame, setup), setup);
    if (!refused && run.trainer.steps && setup.optimizer === "adam")
      say(
        "The run goes on from these weights. Adam’s running means start afresh, so the loss may jump.",
      );
  }
  run.until = (Math.floor(run.trainer.epoch / setup.epochs) + 1) * setup.epochs;
}

/** Say what went wrong with the run, if it has ended. Its trials take turns with the page. */
function judge() {
  const [verdict, search] = [verdictOn(run), causeOf(run)];
  if (verdict) return say(verdict, "warning");
  const tryAWhile = () => {
    const deadline = performance.now() + 3 * TRAINING_TIME;
    let step;
    do step = search.next();
    while (!step.done && !step.value && performance.now() < deadline);
    if (step.value) say(step.value, "warning");
    examining = step.done ? null : setTimeout(tryAWhile);
  };
  tryAWhile();
}

function showProgress() {
  judge();
  update({ frame: run.frames.length - 1 });
}

function trainAWhile() {
  const { trainer, until } = run;
  const goal = Math.min(
    (Math.sqrt(trainer.epoch) + Math.sqrt(setup.epochs) / PICTURES) ** 2,
    until,
  );
  const deadline = performance.now() + TRAINING_TIME;
  advance(run, () => trainer.epoch % 1 || (trainer.epoch < goal && performance.now() < deadline));
  training = run.trainer && trainer.epoch < until ? requestAnimationFrame(trainAWhile) : null;
  showProgress();
}

function goOn() {
  getReady();
  trainAWhile();
}

function train() {
  replaceRun(newRun(setup), setup);
  goOn();
}

function oneStep() {
  getReady();
  advance(run, () => false);
  const batch = run.trainer?.last.batch;
  if (batch?.length === 1)
    Object.assign(state, { selected: task.points.indexOf(batch[0]), probe: null });
  showProgress();
  // On a phone the sum is far below the button, so the message repeats it.
  const result = $("step-sum").querySelector("b");
  $("message").querySelector("b")?.remove();
  if (result?.getBoundingClientRect().bottom > innerHeight - rem)
    $("message").append(html("b", {}, `${$("weight-name").textContent}: ${result.textContent}`));
}

function seek(frame) {
  halt();
  update({ frame });
}

function replay() {
  const last = run.frames.length - 1;
  halt();
  playing = setInterval(
    () => (state.frame < last ? update({ frame: state.frame + 1 }) : seek(last)),
    Math.min(70, 8400 / last),
  );
  update({ frame: state.frame < last ? state.frame : 0 });
}

const frameNear = (wanted) => argmax(run.frames.map(({ epoch }) => -Math.abs(epoch - wanted)));
const epochName = (epoch) => String(Number(epoch.toFixed(3)));

function drawPlayer() {
  const last = run.frames.length - 1;
  const { epoch, scores } = run.frames[state.frame];
  $("pause").firstChild.data = training ? "Pause" : "Go on";
  $("play").ariaPressed = Boolean(playing);
  $("slider").max = last;
  $("slider").value = state.frame;
  $("slider").ariaValueText = $("epoch").value = `Epoch ${epochName(epoch)}`;
  const measure = task.classes ? "correct" : "RMS error";
  put(
    "scores",
    scores.map(({ headline }, i) =>
      html("p", {}, html("b", {}, headline), `${PARTS[i]} ${measure}`),
    ),
  );
  const epochs = run.frames.map((frame) => frame.epoch);
  const ticks = (last < 12 ? epochs : roundNumbers([0, epochs[last]], 6)).map((tick) => [
    frameNear(tick) / (last || 1),
    epochName(tick),
  ]);
  const width = sizeOf($("ticks")).width;
  const shown = spaced(ticks, (share) => share * width);
  put(
    "ticks",
    shown.map(([share, label]) => html("span", { style: `left:${100 * share}%` }, label)),
  );
}

function connectPlayer() {
  $("train").onclick = () => attempt(train);
  $("pause").onclick = () => (training ? seek(state.frame) : attempt(goOn));
  $("step").onclick = () => attempt(oneStep);
  $("play").onclick = () => (playing ? seek(state.frame) : replay());
  $("slider").oninput = ({ target }) => seek(Number(target.value));
}
