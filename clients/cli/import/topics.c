#include "clients/cli/import/topics.h"

const struct described import_topics[] = {
    { "RESULTS",
      "saved\tIt is a new checkpoint. With --dry-run this reads would_save\n"
      "replaced\tThe folder has gained files since its import, or you gave --replace. With --dry-run this reads "
      "would_replace\n"
      "present\tThe run has it already, whole or slim\n"
      "copy\tIt is the same step under another name\n"
      "gone\tIts step was saved before, and then pruned or deleted. `ckpt push` would bring it back\n"
      "torn\tIt was skipped as incomplete, for the reason shown\n"
      "busy\tIt was skipped, because it is open for writing or changed while being read\n"
      "no_step\tIt was skipped, because nothing gives its step, or it counts epochs in a run of steps\n"
      "differs\tThe run has other files at this step, or the job has gone back since it wrote this save. The exit "
      "status is 6\n"
      "failed\tIt could not be read. The exit status is 1\n"
      "Skipped saves leave the exit status at 0, unless all were skipped or you give --strict. If the newest save "
      "is left out for any reason, the last line on standard error says so, even with --quiet or --json." },
    { "SAVES AND THEIR STEPS",
      "The step is the one in a name such as step_10.pt, step_5k.pt, checkpoint-10/, global_step10/, 0000000010/, "
      "epoch=1-step=10.ckpt, G_10.pth or ep0-ba10-rank0.pt.\n"
      "For other names it is the step inside the save. Failing that, it is the epoch in a name such as epoch_3/ or "
      "model.03-0.51.keras, the number in one such as checkpoint3.pt or ckpt-3.index, or the epoch inside a save such "
      "as best.pt or final/. Ray's dated folders are counted from 0. A finished model in DIR itself takes its step "
      "from its trainer_state.json.\n"
      "A `latest` file decides nothing, so a first import makes the highest step `latest`. A name with crash, "
      "emergency or interrupt in it marks a crash save. A name with -v1 added is a copy if it was written within ten "
      "minutes of the original, and otherwise `differs`.\n"
      "Files with one number are one checkpoint, as model_step_10.pt and optim_step_10.pt are. So are the files of "
      "one save in rank_0/ and rank_1/. Files that differ in a second count or a score, such as epoch1_batch100.pt and "
      "epoch1_batch200.pt, are separate saves. Everything that is not part of a save is listed as left out.\n"
      "Saves are looked for up to six folders down, and through symbolic links. Hidden folders and those named like "
      "wandb, data and cache are not entered. A folder of over 5,000 names that is not named like a save or like "
      "checkpoints/ is passed over with a notice; give it as DIR to import it. One import takes at most 100,000 "
      "saves, or about 30,000 single files with the server's default --max-body-memory. A save may have 200,000 files, "
      "all saves a million, and DIR four million names." },
    { "TORN SAVES",
      "A save is torn if the server would refuse it, if it looks unfinished (a gap in its ranks, or a temporary "
      "file), or if it lacks ranks, weights or an optimizer that its neighbours have. Its size plays no part.\n"
      "Give --ranks for a job that really was restarted on fewer ranks, and for a lone save, which can look whole "
      "without its last rank." },
    { "SEVERAL RUNS",
      "Saves in different folders, or with different seeds, folds or trials in their names, are different runs, and "
      "are never merged. If DIR has saves of its own, those are imported and the other runs are named. Otherwise "
      "several runs are refused, unless you give --each-run. That refusal has the exit status 4, as has a DIR with no "
      "saves." },
    { "ATTEMPTS",
      "An import cannot tell a job that has started again from a wrong folder, so a step that was written anew "
      "`differs`. Give --attempt with a new name to store such saves, and `latest` follows them.\n"
      "If the run's job is running, saves without --attempt join its attempt, and a higher step becomes `latest`. "
      "With --attempt they are a visitor's, and do not move `latest`. You get a warning in both cases." },
    { "LOGS",
      "Curves come from TensorBoard's event files, a Trainer's log_history, and CSV, TSV and JSON Lines files with "
      "one of the words log, logs, metrics, history, results, summary, training, progress, stats and scores in their "
      "names. Logs of different splits get a prefix such as train/. A log that is refused is reported, and costs no "
      "save.\n"
      "A point at a checkpoint's step becomes its score, so steps are shifted to match the saves: by 1 for Keras, "
      "and by -1 for Ultralytics and Ray Tune. Keras's *_vs_iterations curves count batches, so do not choose "
      "`best` by them. A log that is not known to count as the saves do gets the prefix by_step/, by_epoch/ or "
      "by_iteration/. If you know its offset, post it yourself with step_offset." },
    { 0 },
};

const struct described watch_topics[] = {
    { "WHILE THE JOB RUNS",
      "Open files are seen only on this host, and only your own unless you are root. If the job writes from other "
      "hosts, give --ranks, and set --settle above both its longest pause and the file system's attribute cache "
      "time.\n"
      "A save that is renamed or deleted during its upload is finished from the open files. If one is overwritten, "
      "its new content is taken instead. If the job writes an earlier step again, or other tensors at its last one, "
      "a new attempt starts there and `latest` follows it." },
    { "HEARTBEATS",
      "From the first save on, the watcher sends heartbeats, unless the job sends its own. They show only that the "
      "watcher lives, so give --pid. To hear of a job that hangs, set the run's stall_after_s above the longest "
      "time between two new steps in its logs or saves.\n"
      "The attempt has `finished` when --pid ends, even if that process crashed, or when a signal stops a watcher "
      "without --pid. It has `failed` if the watcher stops before --pid or on an error, or if the job goes back to "
      "an earlier step." },
    { 0 },
};
