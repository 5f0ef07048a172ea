// The shapes of the API's replies that the UI reads; server/api/schemas/ has them in full.

type Role = "read" | "eval" | "write" | "admin";
type MetricValue = number | "NaN" | "Infinity" | "-Infinity";
type Page<T> = { items: T[]; next: string | null };
type Rights = Partial<Record<Role, string[]>>;

interface Caller {
  name: string;
  role: Role | null;
  projects: string[];
  anonymous: boolean;
  auth: boolean;
  gated?: boolean;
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
type BestRule = { metric: string | null; mode: "min" | "max" | null };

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

interface Run extends RunName {
  state: "active" | "trashed";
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
  attempts?: { name: string; resume: { id: string; step: number } | null; opened_at: string }[];
}

type StoredFile = { path: string; size: number; sha256: string; damaged?: true };
type Found = { parameters?: number; warnings?: string[]; config?: Record<string, unknown> };

interface Checkpoint extends RunName {
  id: string | null;
  step: number;
  attempt: string;
  state: "draft" | "complete" | "trashed";
  health: "ok" | "nan" | "damaged";
  kind: "regular" | "crash" | "extra";
  visitor: boolean;
  slim: boolean;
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
  trash_cause?: string;
  expected_files?: number;
  world_size?: number;
  missing_ranks?: number[];
  files?: StoredFile[];
  // Only in retention's verdicts.
  keep?: boolean;
  reasons?: string[];
  why?: string;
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
type DamagedFile = RunName & { step: number; id: string | null; path: string };

interface ProjectUsage {
  name: string;
  checkpoints: number;
  logical_bytes: number;
  stored_bytes: number;
  trash_bytes: number;
  quota_bytes: number | null;
}

interface AdminStatus {
  version: string;
  store: { address: string; readable: boolean; error: string | null };
  disk: { total_bytes: number; free_bytes: number } | null;
  storage: { blobs: number; stored_bytes: number; logical_bytes: number; saved_bytes: number };
  projects: ProjectUsage[];
  trash: { checkpoints: number; runs: number; logical_bytes: number };
  damaged: { count: number; items: { sha256: string; damage: string | null; files: DamagedFile[] }[] };
  gc: { enabled: boolean; off_reason: string | null; last: GcReport | null };
  scrub: { running: boolean; last: ScrubReport | null };
}

// The UI's own.

type Child = Node | string | number | false | null | undefined | Child[];
type Query = Record<string, string | number | string[] | null | undefined>;
type Point = [step: number, value: number];
type StepRange = [from: number, to: number];

/** One visit to a page. `signal` is aborted when the user leaves it. */
type Visit = { params: string[]; query: URLSearchParams; signal: AbortSignal };
type View = { title: string; body: Child };

/** `color` names a CSS variable. A `ghost` is a stretch that a rewind replaced. */
type Line = { label: string; color: string; points: Point[]; ghost?: boolean };
type Mark = { step: number; kind: "checkpoint" | "best" | "unhealthy" | "rewind"; label: string };

/** The part of dygraphs that is used; index.html loads it as a global. */
declare class Dygraph {
  constructor(element: HTMLElement, rows: (number | null)[][], options: object);
  static PLUGINS: unknown[];
  static Plugins: Record<string, unknown>;
  static defaultInteractionModel: Record<string, unknown>;
  updateOptions(options: object): void;
  xAxisRange(): StepRange;
  toDomXCoord(step: number): number;
  isZoomed(axis: "x" | "y"): boolean;
  resize(): void;
  destroy(): void;
}
