// The types that the scripts share. Only tsc reads this file.

// What content.py and report.py write. A field that would be empty is left out.

export type Mark = "added" | "removed" | "changed" | "unseen";
/** The size of an error, null if it has none, and its figure. */
export type Heat = [size: number | null, figure: string];
export type Fact = string | [before: string, after: string, isChange?: boolean];
export type FactRow = [label: string, ...facts: Fact[]];
/** What the panel says of an item, by title. */
export type Sections = Record<string, FactRow[]>;
export type ItemPlace = [scene: number, item: number];

export interface Headline {
  headline: string;
  verdict?: string;
}

export interface Header extends Headline {
  names: string[];
}

export interface ListData extends Header {
  notes: string[];
  models: ListedModel[];
}

export interface ListedModel extends Headline {
  title: string;
  fails?: boolean;
  isNews?: boolean;
  packed?: string;
  undrawn?: string;
  lines?: string[];
}

export interface ModelData extends Header {
  hasGraph: boolean;
  totals: { file_bytes: number; parameters: number; nodes: number }[];
  ops: OpCount[];
  weights: WeightData[];
  scenes: SceneData[];
  /** Only in a packed model. Another has them in an element of their own. */
  sections?: Sections[][];
  summary?: EntryData[];
  steps?: Step[];
  unmarked?: string;
  heatOf?: string;
  /** Of a run across formats, only the new model is drawn. */
  isOneSided?: boolean;
  map?: { grids: Grid[]; others: number[] };
  sideBySide?: SideBySide[];
  run?: RunData;
}

/** Each kind has a cell for each layer, with the numbers of its weights. */
export interface Grid {
  name: string;
  layers: string[];
  kinds: { name: string; cells: number[][] }[];
}

export interface SideBySide {
  title: string;
  lines: SideBySideLine[];
  count: number;
  changed: number;
  unseen: string[];
}

export interface SideBySideLine {
  label: string;
  values: [before: string, after: string];
  keys?: [before: string, after: string];
  isChange?: boolean;
  notes?: string[];
}

export type Source = [place: string, code: string];

export interface RunData {
  tolerance: Heat;
  trials: TrialData[];
  causes: CauseData[];
  depths: Depth[];
  reason?: string;
  language?: LanguageData;
}

export interface LanguageData {
  differences: string[];
  layers: Depth[];
  text?: ShadedText;
}

export interface ShadedText {
  tokens: Token[];
  /** How many tokens the whole text has a KL for. */
  scored: number;
  /** The KL at which a shade is full. */
  full: Heat;
}

export interface Token {
  text: string;
  kl?: Heat;
  isOtherTop?: boolean;
}

export interface TrialData {
  words: string;
  inputs: string[];
  verdict: string;
  heat: Heat;
  reason?: string;
  isShown?: boolean;
  hasLargeValues?: boolean;
}

export interface CauseData {
  place: string;
  heat: Heat;
  notes: string[];
  source?: Source;
  steps?: number[];
}

export interface Depth {
  name: string;
  heat: Heat;
  layer?: string;
  box?: ItemPlace;
  isCause?: boolean;
  /** Of a language model's layer. */
  storage?: string;
  explained?: Heat;
}

export interface OpCount {
  op: string;
  counts: number[];
  isDrawn: boolean;
}

export interface EntryData {
  section: string;
  text: string;
  notes: string[];
  steps: number[];
  areWeights?: boolean;
  source?: Source;
}

export interface Step {
  label: string;
  boxes: ItemPlace[];
  figure?: string;
  row?: number | null;
  source?: Source;
  isCause?: boolean;
}

export interface SceneData {
  title: string;
  label: string;
  items: ItemData[];
  root: number;
  arrows: [source: number, user: number, mark?: Mark][];
  was?: string;
  callers?: ItemPlace[];
  isChanged?: boolean;
}

export interface ItemData {
  kind: "node" | "input" | "output" | "free" | "outer" | "tensor" | "root" | "layer" | "stack" | "fold";
  mark?: Mark;
  heat?: Heat;

  // Of a box.
  face?: [title: string, name: string, detail: string];
  edge?: string;
  enters?: number[];
  notes?: string[];
  oldOp?: string;

  // Of a group. A pair of numbers is the old and the new.
  children?: number[];
  name?: string;
  size?: number;
  path?: string;
  was?: string;
  repeats?: number;
  /** Of a layer that is drawn in pieces. */
  piece?: [number: number, count: number];
  nodes?: number[];
  parameters?: number[];
  ops?: string;
  marks?: Partial<Record<Mark, number>>;
  rows?: number[][];
  links?: Link[];
}

export interface Link {
  route: number[];
  style?: string;
  exit?: number;
  entry?: number;
  /** The boxes that it comes from, if it leaves a group and they are few. */
  origins?: number[];
  /** Set when it is drawn. */
  element?: Element;
}

export interface WeightData {
  label: string;
  name: Fact;
  type: Fact;
  /** In real units. `codes` has the integers that a quantized weight is stored as. */
  values: Fact;
  codes?: Fact;
  /** What the other side calls it. */
  alias?: string;
  /** Its place among all weights, the worst first. */
  rank: number;
  parameters: number;
  deviation: number | null;
  boxes: ItemPlace[];
  mark?: Mark;
  outcome?: string;
  step?: string;
  breaks?: string;
  isRounding?: boolean;
  heat?: Heat;
  notes?: string[];
  map?: HeatMap;
  histograms?: Histograms;
  areCodes?: boolean;
  isUnplotted?: boolean;
}

export interface HeatMap {
  shape: [height: number, width: number];
  rows: string[];
  scale?: [least: string, most: string];
  isEven?: boolean;
}

export interface Histograms {
  range: [low: string, high: string];
  old: number[];
  new: number[];
  outliers?: { counts: [before: number, after: number]; range: [low: string, high: string] };
}

// The same, once model.js has turned numbers into references, and with what the page adds.

export interface Scene extends Omit<SceneData, "items" | "root"> {
  index: number;
  items: Item[];
  root: Item;
}

export interface Item extends Omit<ItemData, "children">, Area {
  index: number;
  scene: Scene;
  parent?: Item;
  children?: Item[];
  weights?: Weight[];
  isOpen?: boolean;

  // Set when it is laid out.
  isMeasured?: boolean;
  depth: number;
  inset: Spot;
  closedSize?: Size;
  titleWidth?: number;
  widthLimit?: number;
  points?: Point[];
  labels?: Label[];
  bands?: { top: number; bottom: number }[];
  entries?: number[];
  exits?: number[];
}

export interface Weight extends WeightData {
  index: number;
  items: Item[];
  layer?: Item;

  // Set by the table, to sort.
  position?: number;
}

// Geometry

export interface Spot {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

export interface Area extends Size {
  left: number;
  top: number;
}

/** A place in a row: a child, an entry, an exit or the bend of a link. */
export interface Point {
  item?: Item;
  row: number;
  room: number;
  weight: number;
  x: number;
  above: Lead[];
  below: Lead[];
}

/** The shape beside a line, under a row. `text` is as much of `whole` as there is room for. */
export interface Label {
  row: number;
  x: number;
  width: number;
  text: string;
  whole: string;
  differs: boolean;
}

export type Lead = [point: Point, shift: number];

// Where the reader is

export type View = "graph" | "run" | "map" | "weights";
export type Column = "name" | "layer" | "type" | "parameters" | "deviation" | "change";
/** What follows the # of an address. */
export type PageLink = Partial<Record<"model" | "view" | "change" | "weight" | "item", string>>;

export interface TableState {
  column: Column;
  isReversed: boolean;
  layer: ItemPlace | null;
  subset: { title: string; rows: number[] } | null;
  text: string;
  isOnlyChanged: boolean;
}

export interface SavedView {
  shape: string;
  open: ItemPlace[];
  started: number[];
  scene: number;
  selected: ItemPlace | null;
  related: ItemPlace[];
  trail: ItemPlace[];
  weight?: number;
  camera: Spot & { zoom: number };
  table: TableState;
  step: number;
  isAtStep: boolean;
  view: View;
}

// Elements

export type Child = Node | string | false | null | undefined | Child[];

export interface Attributes {
  click?: (event: MouseEvent) => void;
  keydown?: (event: KeyboardEvent) => void;
  [name: string]: string | number | boolean | Function | undefined;
}
