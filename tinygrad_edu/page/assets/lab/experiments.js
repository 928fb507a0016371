// The ready experiments of a toy page: a title, one sentence, and the set-up as a link has it.

const MISLABELLED = "points=-1.2,-0.8,1;0.8,1.25,1;1.3,0.75,1;-0.8,1.2,0;1.2,-0.8,0;0.75,-1.25,0";
const MEMORISING = `data=xor&hidden=16,16&lr=0.02&epochs=1200&${MISLABELLED}`;

const EXPERIMENTS = [
  [
    "A line cannot do XOR",
    "With no hidden layer the boundary is one straight line, and no line parts the corners of XOR.",
    "data=xor&hidden=0&epochs=200",
  ],
  [
    "XOR, set by hand",
    "Two ReLUs give f = 1 − |x₁ + x₂| with no training: click a line of the network and retype its weight.",
    "data=xor&hidden=2&activation=relu&weights=1,1,-1,-1,0,0,-1,-1,1",
  ],
  [
    "Linear layers collapse",
    "Three linear layers are one linear map, so the boundary stays straight until you choose tanh.",
    "data=moons&hidden=8,8,8&activation=linear&epochs=200",
  ],
  [
    "Too large a rate",
    "At the rate 2 each step overshoots further than the last, where 0.1 would settle.",
    "data=moons&optimizer=sgd&lr=2",
  ],
  [
    "Dead ReLUs",
    "Large steps switch a whole layer off (×), so no error gets through and the network only guesses. Try the rate 0.03.",
    "data=circles&hidden=8,8&activation=relu&lr=1&epochs=200",
  ],
  [
    "Memorising",
    "The network builds islands around six mislabelled points, and its test loss rises as its train loss falls.",
    MEMORISING,
  ],
  [
    "… against weight decay",
    "With weight decay the islands cost more than they gain, so the same network does better on the test.",
    `${MEMORISING}&weight-decay=0.01`,
  ],
];

const EXPERIMENT_LINKS = TOYS.length
  ? EXPERIMENTS.map(([, , link]) => fragmentOf(setupFrom(`${link}&seed=0`)))
  : [];

/** Which experiment has just this set-up, or −1. */
const experimentOf = (setup) => EXPERIMENT_LINKS.indexOf(fragmentOf(setup));
