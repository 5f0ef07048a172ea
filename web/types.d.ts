// The shapes of the API's replies that the UI reads; server/api/schemas/ has them in full.

type Role = "read" | "eval" | "write" | "admin";
type MetricValue = number | "NaN" | "Infinity" | "-Infinity";
type Page<T> = { items: T[]; next: string | null };
type Mode = "min" | "max";
type Hidden = { hidden: true };
type ErrorBody = { message: string; code?: string; hint?: string; options?: string[] };
type Rights = Partial<Record<Role, string[]>>;

interface Caller {
  name: string;
  role: Role | null;
  projects: string[];
  anonymous: boolean;
  auth: boolean;
  gated?: boolean;
  token_id?: string;
  sign_on?: { url: string; token_ttl_s: number };
  person?: { id: string; rights: Rights };
}

interface Person {
  id: string;
  name: string;
  groups: string[];
  rights: Rights;
  signed_in_at: string;
  tokens: number;
}

type RunName = { project: string; run: string };
type BestRule = { metric: string | null; mode: Mode | null };
type MetricName = { name: string; mode: Mode };
type Ancestor = (RunName & { id: string; step: number }) | Hidden | null;

interface KeepPolicy {
  last?: number | null;
  best?: number | null;
  crash?: number | null;
  full?: number | null;
  every?: { steps: number; last?: number | null }[] | null;
  off_schedule?: boolean | null;
  unscored?: string[] | string | null;
}

interface Project {
  project: string;
  notes: string;
  runs: number;
  checkpoints: number;
  size: number;
  quota_bytes: number | null;
  best: BestRule | null;
  protected_tags: string[];
  updated_at: string;
}

interface MetricSummary {
  name: string;
  count: number;
  last_step: number | null;
  last: MetricValue | null;
  min: number | null;
  max: number | null;
}

interface Attempt {
  name: string;
  resume: { id: string; step: number } | null;
  rewind: boolean;
  live: boolean;
  side: boolean;
  saved: boolean;
  status: "finished" | "failed" | null;
  init: Ancestor;
  context: Record<string, unknown> | null;
  opened_at: string;
}

interface Run extends RunName {
  state: "active" | "trashed";
  activity: "running" | "stalled" | "lost" | "ended" | null;
  versioned: boolean;
  parent: string | Hidden | null;
  status: string | null;
  notes: string;
  config: Record<string, unknown>;
  best: BestRule | null;
  keep: KeepPolicy | null;
  inherited: string[];
  checkpoints: number;
  size: number;
  latest: { id: string; step: number } | null;
  created_at: string;
  updated_at: string;
  last_step?: number | null;
  metrics?: Record<string, MetricSummary>;
  attempts?: Attempt[];
}

interface RunStatus {
  job: { attempt: string; status: string | null; heartbeat_at: string; step: number | null } | null;
  restart: { resume: Checkpoint | null; error: ErrorBody | null; weights_only?: true; skipped?: Checkpoint[] };
  last_sound: Checkpoint | null;
}

type Trouble = RunName & { seq: number | string; reasons: { code: string; message: string; at: string }[] };

type StoredFile = { path: string; size: number; sha256: string; damaged?: true };
type Found = { parameters?: number; warnings?: string[]; config?: Record<string, unknown> };

interface Checkpoint extends RunName {
  id: string | null;
  step: number;
  attempt: string;
  state: "draft" | "complete" | "trashed";
  health: "ok" | "nan" | "damaged";
  doubts: { code: string; message: string }[];
  kind: "regular" | "crash" | "extra";
  visitor: boolean;
  slim: boolean;
  slimmed_to?: string;
  dropped_files?: string[];
  source: Ancestor;
  size: number;
  file_count: number;
  tags: string[];
  metrics: Record<string, MetricValue>;
  meta: { found?: Found } & Record<string, unknown>;
  abandoned: boolean;
  superseded: boolean;
  saved_by: string;
  created_at: string;
  trashed_at?: string;
  expires_at?: string;
  trash_cause?: string;
  expected_files?: number;
  world_size?: number;
  missing_ranks?: number[];
  files?: StoredFile[];
  // Only in retention's verdicts.
  keep?: boolean;
  reasons?: string[];
  why?: string;
  to_slim?: boolean;
  // Also in the reply to a dry run of slimming, like the last.
  why_whole?: string | null;
  saved_bytes?: number;
}

type Tag = { tag: string; id: string; step: number };

interface TagMove {
  at: string;
  actor: string;
  cause: string;
  from: string | null;
  from_step: number | null;
  to: string | null;
  to_step: number | null;
}

type TagHistory = Page<TagMove> & { on: string | null; back: string | null };

interface LineageCheckpoint extends RunName {
  relation: "source" | "parent" | null;
  id: string;
  step: number;
  state: "complete" | "slimmed" | "trashed" | "gone";
  saved_by: string;
  created_at: string;
}

type LineageItem =
  | LineageCheckpoint
  | { relation: "parent"; repo: string; revision: string; commit: string | null }
  | Hidden;
type Difference<T> = { status: "added" | "removed" | "changed"; value: T | null; against: T | null };

interface Diff {
  files: (Difference<{ size: number; sha256: string }> & { path: string })[];
  config: (Difference<unknown> & { key: string })[];
  found_config: Diff["config"];
  config_truncated: boolean;
  metrics: (Difference<MetricValue> & { name: string })[];
}

interface TensorDiff {
  name: string;
  status: "same" | "changed" | "reshaped" | "added" | "removed";
  norm: MetricValue | null;
  change: MetricValue | null;
  max_change: MetricValue | null;
}

type Verdicts = Page<Checkpoint> & { pruned: number; pruned_bytes: number; slimmed: number; slimmed_bytes: number };
type Tensor = { file: string; name: string; dtype: string | null; shape: number[]; nan: boolean | null };
type CurveAttempt = { name: string; first_step: number; last_step: number; replaced_from: number | null };
type MetricNames = Page<MetricSummary> & { attempts: CurveAttempt[] };

interface RunEvent {
  at: string;
  project: string;
  run: string | null;
  actor: string;
  action: string;
  step: number | null;
  detail: string | null;
  message: string;
  seq: number;
}

interface Webhook {
  id: string;
  host: string;
  projects: string[];
  actions: string[];
  format: string;
  created_by: string;
  disabled: string | null;
}

interface Delivery {
  id: string;
  action: string;
  state: "pending" | "delivered" | "failed";
  tries: number;
  status: number | null;
  error: string | null;
  created_at: string;
  next_try_at: string | null;
}

interface Token {
  id: string;
  name: string;
  role: Role;
  projects: string[];
  gated: boolean;
  also_reads: string[];
  created_by: string;
  person: { id: string; name: string } | null;
  expires_at: string | null;
  expired: boolean;
  last_used_at: string | null;
}

type MirrorCounters = { size: number; files: number; hits: number; misses: number; bytes_served: number };
type MirrorRepo = MirrorCounters & { repo: string; access: string; pinned: boolean; last_used_at: string };
type MirrorFill = { repo: string; path: string; size: number; received: number; clients: number };

interface MirrorPin {
  id: number;
  repo: string;
  revision: string;
  commit: string;
  include: string[];
  state: "fetching" | "ready" | "failed";
  error: string | null;
  size: number;
  cached_size: number;
  received_size: number;
  holders: string[];
}

interface Mirror extends MirrorCounters, Page<MirrorRepo> {
  upstream: string | null;
  size_limit: number | null;
  bytes_fetched: number;
  fills: MirrorFill[];
  pins: MirrorPin[];
}

type GcReport = { finished_at: string; blobs: number; freed_bytes: number; errors: string[] };
type ScrubReport = { finished_at: string; blobs: number; bytes: number; damaged: number; unreadable: number };
type DamagedFile = RunName & { step: number; id: string | null; path: string; damage: string | null };

type Bytes = Record<"stored" | "weights" | "optimizer" | "other" | "trash" | "mirror" | "slimming_saves", number>;

interface Usage extends Bytes, Page<Bytes & RunName & { trashed: boolean }> {
  unreferenced: number;
  shared_between_runs: number;
  uncounted: number;
  projects: (Bytes & { project: string })[];
}

interface TrashItem extends RunName {
  id: string | null;
  step: number | null;
  attempt: string | null;
  cause: string;
  in_use: string | null;
  checkpoints: number;
  size: number;
  frees_bytes: number;
  trashed_at: string;
  expires_at: string;
}

interface PurgeReport {
  before: string;
  runs: number;
  checkpoints: number;
  freed_bytes: number;
  kept_count: number;
  warnings: string[];
  items: TrashItem[];
}

interface AdminStatus {
  version: string;
  store: { address: string; readable: boolean; error: string | null };
  disk: { total_bytes: number; free_bytes: number } | null;
  storage: { blobs: number; stored_bytes: number; logical_bytes: number; saved_bytes: number };
  trash: { checkpoints: number; runs: number; logical_bytes: number };
  gc: { enabled: boolean; off_reason: string | null; last: GcReport | null };
  scrub: { running: boolean; last: ScrubReport | null };
}

// The UI's own.

type Child = Node | string | number | false | null | undefined | Child[];
type Query = Record<string, string | number | string[] | null | undefined>;
type Point = [step: number, value: number];
type StepRange = [from: number, to: number];
type ValueRange = [low: number, high: number];
/** Loads a part of the page again. */
type Refresh = () => Promise<unknown>;

/** One visit to a page. `signal` is aborted when the user leaves it. */
type Visit = { params: string[]; query: URLSearchParams; signal: AbortSignal };
type View = { title: string; body: Child };

/** `color` names a CSS variable. A `ghost` is a stretch that a restart replaced. */
type Line = { label: string; color: string; points: Point[]; ghost?: boolean };
type Mark = { step: number; kind: "checkpoint" | "best" | "unhealthy" | "resume" | "rewind"; label: string };

/** The part of dygraphs that is used; index.html loads it as a global. */
declare class Dygraph {
  constructor(element: HTMLElement, rows: (number | null)[][], options: object);
  static PLUGINS: unknown[];
  static Plugins: Record<string, unknown>;
  static defaultInteractionModel: Record<string, unknown>;
  updateOptions(options: object): void;
  xAxisRange(): StepRange;
  toDomXCoord(step: number): number;
  resize(): void;
  destroy(): void;
}
