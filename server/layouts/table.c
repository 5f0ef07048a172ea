#include "server/layouts/table.h"

#define HF_WEIGHTS "model.safetensors model-{n}-of-{n}.safetensors pytorch_model.bin pytorch_model-{n}-of-{n}.bin"
#define DCP_SHARDS "__{rank}_{any}.distcp"

/* clang-format off */
const struct layout layout_table[] = {
    {
        .name = "Hugging Face Trainer",
        .run_in_tests = true,
        .saves = "checkpoint-{step} checkpoint-{step}-* checkpoint-{step}_*",
        .step_in = "`global_step` in `trainer_state.json`",
        .score_in = "`log_history`, `best_metric` and `best_model_checkpoint` there; "
                    "`training_args.bin` names the metric",
        .sign = "trainer_state.json training_args.bin config.json",
        .roles = {
            [ROLE_WEIGHTS] = HF_WEIGHTS,
            [ROLE_OPTIMIZER] = "optimizer.pt optimizer.bin",
            [ROLE_SCHEDULER] = "scheduler.pt scaler.pt",
            [ROLE_RNG] = "rng_state.pth rng_state_{n}.pth",
            [ROLE_PROGRESS] = "trainer_state.json",
        },
        .ranks = { { .files = "rng_state_{rank}.pth" } },
        /* save_model() writes training_args.bin too, but no training state. The example scripts that came before the
         * Trainer wrote these names without a trainer_state.json, and their arguments were argparse's. */
        .finish = {
            { .with = "training_args.bin", .and_with = "scheduler.pt rng_state*.pth",
              .unless_import = "argparse.Namespace", .needs = "trainer_state.json", .absence = ABSENCE_PROVES },
            { .with = "training_args.bin", .and_with = "optimizer.pt optimizer.bin", .needs = "trainer_state.json" },
            { .with = "scheduler.pt", .and_with = "config.json adapter_config.json", .needs = "trainer_state.json" },
        },
        .unfinished = "checkpoint-is-incomplete.txt tmp-checkpoint-{n}",
        .folder = { .final = HF_WEIGHTS },
        .logs = { .in_save = "trainer_state.json" },
    },
    {
        .name = "PEFT",
        .run_in_tests = true,
        .sign = "adapter_config.json adapter_model.*",
        .roles = { [ROLE_WEIGHTS] = "adapter_model.safetensors adapter_model.bin" },
        .finish = { { .with = "adapter_config.json", .needs = "adapter_model.* global_step*/* *.distcp */*.distcp" } },
        .folder = { .final = "adapter_model.safetensors adapter_model.bin" },
    },
    {
        .name = "accelerate",
        .run_in_tests = true,
        .saves = "step_{step} epoch_{epoch} checkpoint_{n}",
        .sign = "random_states_{n}.pkl scheduler.bin optimizer.bin pytorch_model_fsdp*.bin",
        .roles = {
            [ROLE_WEIGHTS] = "model.safetensors model_{n}.safetensors pytorch_model*.bin",
            [ROLE_OPTIMIZER] = "optimizer*.bin optimizer_{n}/*",
            [ROLE_SCHEDULER] = "scheduler*.bin scaler.pt",
            [ROLE_RNG] = "random_states_{n}.pkl",
            [ROLE_LOADER] = "sampler*.bin dl_state_dict*.bin",
        },
        .ranks = {
            { .files = "pytorch_model_fsdp*_rank{rank}.bin optimizer_{n}_rank{rank}.bin", .absence = ABSENCE_PROVES },
            { .files = "random_states_{rank}.pkl" },
        },
        .finish = { { .with = "scheduler.bin", .needs = "random_states_*.pkl" } },
    },
    {
        .name = "diffusers",
        .run_in_tests = true,
        .saves = "checkpoint-{step}",
        .sign = "model_index.json diffusion_pytorch_model* pytorch_lora_weights.* unet/config.json",
        .roles = {
            [ROLE_WEIGHTS] = "diffusion_pytorch_model*.safetensors diffusion_pytorch_model*.bin "
                             "pytorch_lora_weights.safetensors",
        },
        .finish = { { .with = "unet/config.json", .needs = "unet/diffusion_*" } },
        .folder = { .final = "model_index.json diffusion_pytorch_model*.safetensors pytorch_lora_weights.safetensors",
                    .final_folders = "model_index.json" },
    },
    {
        .name = "sentence-transformers",
        .run_in_tests = true,
        .saves = "checkpoint-{step}",
        .step_in = "as the Trainer",
        .score_in = "as the Trainer",
        .sign = "modules.json config_sentence_transformers.json",
        .roles = { [ROLE_WEIGHTS] = HF_WEIGHTS },
        .finish = { { .with = "{stem}_Dense/config.json", .needs = "{stem}_Dense/*model.*" } },
        .folder = { .final_folders = "modules.json" },
    },
    {
        .name = "Lightning",
        .run_in_tests = true,
        .saves = "*step={step}*.ckpt *epoch={epoch}*.ckpt last*.ckpt",
        .step_in = "`global_step` in the file",
        .score_in = "the state of `ModelCheckpoint` in the file; else `NAME=VALUE` in the file's name",
        .sign = "*.ckpt",
        .roles = { [ROLE_WEIGHTS] = "*.ckpt" },
        .folder = { .saves_alone = true },
    },
    {
        .name = "Lightning, sharded",
        .run_in_tests = true,
        .saves = "*step={step}*.ckpt *epoch={epoch}*.ckpt last*.ckpt",
        .step_in = "`global_step` in `meta.pt`",
        .score_in = "the state of `ModelCheckpoint` in `meta.pt`",
        .sign = ".metadata",
        .roles = { [ROLE_PROGRESS] = "meta.pt" },
        .finish = { { .with = ".metadata", .with_key = "optimizer_0", .needs = "meta.pt" } },
    },
    {
        .name = "DeepSpeed",
        .saves = "global_step{step}",
        .step_in = "`global_steps` in the model states",
        .score_in = "what the job puts in `client_state`",
        .sign = "*model_states.pt *_optim_states.pt",
        .roles = { [ROLE_WEIGHTS] = "*model_states.pt", [ROLE_OPTIMIZER] = "*_optim_states.pt" },
        /* With sequence parallelism, a data rank has a file for only one of the model ranks. */
        .ranks = {
            { .files = "*zero_pp_rank_{rank}_mp_rank_{any}_*_states.pt",
              .count_keys = "partition_count dp_world_size", .absence = ABSENCE_PROVES },
            { .files = "mp_rank_{rank}_model_states.pt",
              .count_keys = "mp_world_size", .absence = ABSENCE_PROVES },
            { .files = "*zero_pp_rank_{any}_mp_rank_{rank}_*_states.pt",
              .count_keys = "mp_world_size", .absence = ABSENCE_PROVES },
        },
        .finish = {
            { .with = "*zero_pp_rank_*_optim_states.pt", .needs = "*model_states.pt", .absence = ABSENCE_PROVES },
        },
        .folder = { .model_parts = "mp_rank_* mp_rank_*/*", .latest = "latest" },
    },
    {
        .name = "Megatron-LM, legacy",
        .saves = "iter_{step}",
        .step_in = "`iteration` in the files",
        .sign = "mp_rank_*/model_optim_rng.pt mp_rank_*/distrib_optim.pt",
        .roles = {
            [ROLE_WEIGHTS] = "model_optim_rng.pt",
            [ROLE_OPTIMIZER] = "distrib_optim.pt",
            [ROLE_LOADER] = "train_dataloader_dprank{n}.pt",
        },
        .ranks = {
            { .files = "mp_rank_{rank}*/model_optim_rng.pt",
              .count_keys = "tensor_model_parallel_size", .absence = ABSENCE_PROVES },
            { .files = "mp_rank_{n}_{rank}*/model_optim_rng.pt",
              .count_keys = "pipeline_model_parallel_size", .absence = ABSENCE_PROVES },
        },
        .finish = { { .with = "distrib_optim.pt", .needs = "model_optim_rng.pt", .absence = ABSENCE_PROVES } },
        .folder = { .latest = "latest_checkpointed_iteration.txt" },
    },
    {
        .name = "Megatron-LM, distributed",
        .saves = "iter_{step}",
        .step_in = "`iteration` in `common.pt`",
        .sign = "common.pt",
        .roles = { [ROLE_PROGRESS] = "common.pt" },
        .finish = {
            { .with = "common.pt", .and_with = "__*.distcp", .needs = "metadata.json", .absence = ABSENCE_PROVES },
        },
    },
    {
        .name = "NeMo",
        .saves = "*step={step}* *epoch={epoch}* *.nemo",
        .step_in = "as Lightning",
        .score_in = "as Lightning",
        .sign = "*.nemo context/io.json context/model.yaml *rank_{n}*/*.ckpt *-unfinished",
        .roles = { [ROLE_WEIGHTS] = "*.nemo" },
        .ranks = {
            { .files = "mp_rank_{rank}/*.ckpt tp_rank_{rank}_pp_rank_{n}/*.ckpt", .absence = ABSENCE_PROVES },
            { .files = "tp_rank_{n}_pp_rank_{rank}/*.ckpt", .absence = ABSENCE_PROVES },
        },
        .finish = { { .with = "context/io.json context/model.yaml", .needs = "weights/*" } },
        .unfinished = "*-unfinished",
        .folder = { .pieces = "{stem}-EMA.ckpt", .pieces_of = "{stem}.ckpt", .marker = "{stem}-unfinished",
                    .rank_folders = "mp_rank_{rank} tp_rank_{rank}_pp_rank_{n}" },
    },
    {
        .name = "torchtitan and plain DCP",
        .run_in_tests = true,
        .saves = "step-{step}",
        .sign = DCP_SHARDS " shard-{n}-model-*.safetensors",
        .roles = { [ROLE_WEIGHTS] = "*.distcp" },
        /* The metadata names the shards that it needs, and a rank may have nothing to write. */
        .ranks = {
            { .files = DCP_SHARDS, .absence = ABSENCE_IS_FINE },
            { .files = "shard-{rank}-model-{any}-of-{n}.safetensors", .first = 1 },
        },
        .finish = { { .with = DCP_SHARDS, .needs = ".metadata __{rank}.metadata", .absence = ABSENCE_PROVES } },
    },
    {
        .name = "verl",
        .saves = "global_step_{step}",
        .sign = "*_world_size_{n}_rank_{n}.pt",
        .roles = {
            [ROLE_WEIGHTS] = "model_world_size_*.pt",
            [ROLE_OPTIMIZER] = "optim_world_size_*.pt",
            [ROLE_RNG] = "extra_state_world_size_*.pt",
            [ROLE_LOADER] = "data.pt data_{n}.pt",
        },
        .ranks = { { .files = "*world_size_{world}_rank_{rank}.pt", .absence = ABSENCE_PROVES } },
        .folder = { .remains = "data.pt" },
    },
    {
        .name = "Ray Train",
        .run_in_tests = true,
        .saves = "checkpoint_{n}",
        .score_in = "`result.json` and `progress.csv` beside the saves",
        .sign = "checkpoint_tmp*/*",
        .unfinished = "checkpoint_tmp*",
        .folder = { .timed_saves = "checkpoint_{n}-{n}-{n}_*" },
        .logs = { .by_save = "result.json progress.csv checkpoint_manager_snapshot.json", .save_key = "checkpoint_dir_name" },
    },
    {
        .name = "LeRobot",
        .saves = "{step}",
        .step_in = "`step` in `training_step.json`",
        .sign = "pretrained_model/* training_state/*",
        .roles = {
            [ROLE_WEIGHTS] = "pretrained_model/model.safetensors",
            [ROLE_OPTIMIZER] = "optimizer_state.safetensors",
            [ROLE_SCHEDULER] = "scheduler_state.json",
            [ROLE_RNG] = "rng_state.safetensors",
            [ROLE_PROGRESS] = "training_step.json",
        },
        .finish = {
            { .with = "pretrained_model/config.json",
              .needs = "pretrained_model/*model*.safetensors pretrained_model/*.distcp pretrained_model/*/*.distcp" },
            { .with = "training_state/training_step.json",
              .needs = "training_state/optimizer* training_state/*/optimizer* training_state/*/.metadata" },
        },
    },
    {
        .name = "Ultralytics",
        .run_in_tests = true,
        .saves = "epoch{epoch}.pt last.pt best.pt",
        .step_in = "`epoch` in the file",
        .score_in = "`fitness` among `train_metrics` in the file",
        .sign = "epoch{n}.pt last.pt best.pt",
        .roles = { [ROLE_WEIGHTS] = "epoch{n}.pt last.pt best.pt" },
        .folder = { .saves_alone = true },
        .logs = { .by_epoch = "results.csv", .columns = "metrics/* train/*_loss lr/pg{n}", .events = "*tfevents*", .ahead = 1 },
    },
    {
        .name = "timm",
        .run_in_tests = true,
        .saves = "checkpoint-{epoch}.pth.tar recovery-{epoch}-{n}.pth.tar last.pth.tar model_best.pth.tar",
        .step_in = "`epoch` in the file",
        .score_in = "`metric` in the file, which `args.eval_metric` names",
        .sign = "*.pth.tar",
        .roles = { [ROLE_WEIGHTS] = "*.pth.tar" },
        .folder = { .saves_alone = true },
        .logs = { .by_epoch = "summary.csv" },
    },
    {
        .name = "Keras",
        .run_in_tests = true,
        .saves = "*{epoch}*.keras *{epoch}*.h5 *{epoch}*.hdf5 *{epoch}*.weights.json *{epoch}.ckpt.index",
        .score_in = "the logs beside the saves",
        .sign = "*.keras *.h5 *.hdf5",
        .roles = { [ROLE_WEIGHTS] = "*.keras *.h5 *.hdf5", [ROLE_PROGRESS] = "training_metadata.json" },
        .folder = { .pieces = "{stem}_{n}.weights.h5", .pieces_of = "{stem}.weights.json" },
        .logs = { .by_epoch = "*", .events = "train/*tfevents* validation/*tfevents*", .ahead = -1 },
    },
    {
        .name = "TensorFlow",
        .run_in_tests = true,
        .saves = "*-{n}.index *-{n}.data-{n}-of-{n}",
        .sign = "*.data-{n}-of-{n}",
        .roles = { [ROLE_WEIGHTS] = "*.data-{n}-of-{n} *.index" },
        .finish = { { .with = "{stem}.data-{n}-of-{n}", .needs = "{stem}.index", .absence = ABSENCE_PROVES } },
        .unfinished = "*.tempstate{n}",
        .folder = { .pieces = "{stem}.data-{n}-of-{n} {stem}.meta", .pieces_of = "{stem}.index" },
    },
    {
        .name = "Orbax and Flax",
        .run_in_tests = true,
        .saves = "{step} checkpoint_{step}",
        .score_in = "`metrics/metrics`",
        .sign = "_CHECKPOINT_METADATA _METADATA manifest.ocdbt *.orbax-checkpoint-tmp*/* checkpoint_{n} *.msgpack",
        .roles = { [ROLE_WEIGHTS] = "ocdbt.process_{n}/d/* .zarray zarr.json checkpoint_{n} *.msgpack" },
        .ranks = { { .files = "ocdbt.process_{rank}/manifest.ocdbt", .absence = ABSENCE_IS_FINE } },
        /* Only recent versions write commit_success.txt to a local disk, so its absence alone says nothing. */
        .finish = {
            { .with = "_CHECKPOINT_METADATA", .with_key = "init_timestamp_nsecs",
              .needs = "commit_success.txt _CHECKPOINT_METADATA", .needs_key = "commit_timestamp_nsecs",
              .absence = ABSENCE_PROVES },
            { .with = "ocdbt.process_{n}/manifest.ocdbt", .needs = "manifest.ocdbt", .absence = ABSENCE_PROVES },
        },
        .unfinished = "*.orbax-checkpoint-tmp*",
    },
    {
        .name = "Any other",
        /* VITS keeps its epoch under `iteration`, and Composer calls a step a batch. */
        .saves = "G_{step}.pth D_{step}.pth ep{n}-ba{step}-rank{n}.pt ep{n}-ba{step}",
        .sign = "*",
        .roles = { [ROLE_WEIGHTS] = HF_WEIGHTS, [ROLE_PROGRESS] = "meta.json train_state*.json" },
        .ranks = {
            { .files = "*world_size_{world}_rank_{rank}* *rank_{rank}_world_size_{world}*", .absence = ABSENCE_PROVES },
            { .files = "*rank_{rank}* *rank{rank}* *rank-{rank}* *rank={rank}* *rank_{rank}*/* *rank{rank}/* "
                       "train_state_{rank}.* rng_state_{rank}.* consolidated.{rank}.*",
              .count_keys = "world_size" },
            { .files = "*shard_{rank}.* *shard-{rank}.* *shard{rank}.* *part_{rank}.* *part-{rank}.* *worker_{rank}.*",
              .count_keys = "world_size", .first = FIRST_IS_0_OR_1 },
        },
        /* MLflow numbers its experiments. */
        .folder = { .timed_saves = "checkpoint-{n}-{n}-{n}_*", .rank_folders = "rank_{rank} rank{rank} rank-{rank}",
                    .job_folders = "lightning_logs .hydra",
                    .not_a_save = "meta.yaml artifacts/* artifacts/*/* artifacts/*/*/*" },
    },
};
/* clang-format on */

const size_t layout_count = COUNT_OF(layout_table);

const char *file_role_name(enum file_role role)
{
    static const char *const names[ROLE_COUNT] = { "weights", "optimizer", "scheduler", "rng", "loader", "progress" };
    return names[role];
}
