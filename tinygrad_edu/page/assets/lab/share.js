// What can be taken away from the page: the model, a link, and the command.

// In a notebook's cell, and in JupyterLab's file viewer, a page has no address of its own.
const IN_A_VIEWER = location.protocol === "blob:";
const IN_A_FRAME = IN_A_VIEWER || location.protocol === "about:";

/** The network on show, as `save` in data/model_file.py writes it. */
function modelFile() {
  const layers = networkOf(run.layers, run.frames[state.frame].weights).map(
    ({ activation, W, b, bias }) => ({
      activation,
      W: W.map((row) => [...row]),
      b: bias ? [...b] : null,
    }),
  );
  const loss = task.loss in LOSSES ? task.loss : task.source.loss;
  const encoding = task.encoding && { ...task.encoding, loss };
  // A toy set's classes are named by the targets that the loss takes.
  if (encoding?.classes && !task.named) encoding.classes = [givesScores(task) ? "0" : "-1", "1"];
  return `${JSON.stringify({ format: "tinygrad_edu model", version: 2, encoding, layers, tied: [] }, null, 1)}\n`;
}

function downloadModel() {
  const href = URL.createObjectURL(new Blob([modelFile()], { type: "application/json" }));
  html("a", { href, download: "model.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  if (IN_A_VIEWER) say("This viewer may block downloads. If so, open the page’s file in a browser.");
}

function command() {
  // To the command, a table with no batch size has the usual one, and not all rows.
  const flags = { ...setup, data: "", points: undefined, weights: undefined };
  flags["batch-size"] ??= setup.data ? undefined : DATA.nRows;
  const words = written(flags).map(([name, text]) => `--${name} ${text}`);
  if (DATA.notation) words.push(`--notation ${DATA.notation}`);
  return [DATA.command, setup.data, ...words].filter(Boolean).join(" ");
}

/** For a page that was made in Python: its call of `lab`, with these settings. */
function pythonCode() {
  const { activation, lr, epochs, seed, loss } = setup;
  const [{ nin, bias }, output] = [run.layers[0], run.layers.at(-1).activation];
  const options = [
    `activation="${activation}", init="${initOf(activation)}", seed=${seed}`,
    ...(output === "linear" ? [] : [`output="${output}"`]),
    ...(bias ? [] : ["bias=False"]),
  ];
  const kind = { adam: "Adam", sgd: "SGD" }[setup.optimizer];
  return [
    ...(DATA.notation ? [`set_notation("${DATA.notation}")`] : []),
    ...(loss === task.source.loss
      ? []
      : [`# First recode y for this loss: ${task.classes.length} classes.`]),
    `model = MLP(${nin}, [${run.layers.map(({ nout }) => nout).join(", ")}], ${options.join(", ")})`,
    `optimizer = ${kind}(model.parameters(), lr=${lr}, weight_decay=${setup["weight-decay"]})`,
    `lab(model, X, y, "${loss}", optimizer=optimizer, epochs=${epochs}, ` +
      `batch_size=${setup["batch-size"] ?? "None"}, seed=${seed})`,
  ].join("\n");
}

function drawShare() {
  const address = IN_A_FRAME ? "lab.html" : location.href.split("#")[0];
  $("link").value = `${address}#${fragmentOf(setup)}`;
  put("copy", "Copy");
  $("no-address").hidden = !IN_A_FRAME;
  const unbroken = (part) => html("span", {}, part); // no line ends inside a flag
  put(
    "command",
    DATA.command
      ? command()
          .split(/(?<= )(?=--)/)
          .map(unbroken)
      : pythonCode(),
  );
  $("by-hand").hidden = !setup.points && !setup.weights;
}

function copyLink() {
  $("link").select();
  const copied = document.execCommand("copy"); // a notebook's frame may not use navigator.clipboard
  put("copy", copied ? "Copied" : "Copy");
}

/** Keep the address bar in step, so that it is always a link to the set-up on show. */
function writeAddress() {
  const fragment = setup === DATA.setup ? "" : `#${fragmentOf(setup)}`;
  if (!IN_A_FRAME) history.replaceState(null, "", location.href.split("#")[0] + fragment);
}
