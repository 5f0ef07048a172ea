-- Which runs need a person is worked out from their present state. These indexes lead to the few that may.

CREATE INDEX attempts_failed ON attempts (id) WHERE ended = 'failed';
CREATE INDEX checkpoints_suspect ON checkpoints (run_id) WHERE state = 'complete' AND (nan OR doubt_level > 0);
CREATE INDEX checkpoint_metrics_not_finite ON checkpoint_metrics (run_id) WHERE value IN ('NaN', 'Infinity', '-Infinity');
CREATE INDEX alerts_refused ON alerts (project, run) WHERE topic LIKE 'refused %';

-- An index on last_value itself would make each log rewrite all the indexes of its curves.
ALTER TABLE curves ADD COLUMN diverged_at timestamptz;
COMMENT ON COLUMN curves.diverged_at IS 'For a loss whose last value is not finite: since when that is so.';
UPDATE curves v SET diverged_at = (SELECT updated_at FROM runs WHERE id = v.run_id)
WHERE last_value IN ('NaN', 'Infinity', '-Infinity')
  AND name ~* '(^|[^a-z])loss(_step|_epoch|/.*)?$' AND name !~* 'best|lowest|min_';
CREATE INDEX curves_diverged ON curves (run_id) WHERE diverged_at IS NOT NULL;

CREATE TABLE dismissals (
    run_id int8 NOT NULL REFERENCES runs ON DELETE CASCADE,
    code   text COLLATE "C" NOT NULL,
    up_to  timestamptz NOT NULL,
    PRIMARY KEY (run_id, code)
);
COMMENT ON TABLE dismissals IS 'Trouble with this code is not shown, unless it began after up_to.';
