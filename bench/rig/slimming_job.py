"""One process of bench/slimming.py, in the torch environment. It leaves its findings in FOLDER/found.json.

slimming_job.py train|resume SHAPE PROJECT/RUN FOLDER PRECISION SAVES
slimming_job.py large SHAPE PROJECT/RUN FOLDER MEBIBYTES
"""

import hashlib
import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist

import ckpt

WORDS, CONTEXT = 256, 32
FURTHER_STEPS = 3  # after the last save, which the first attempt and the resumed one both take
LARGE_TENSORS = 100
TEXT = torch.tensor(list(Path(json.__file__).read_bytes()))

task, shape, name, folder = sys.argv[1], sys.argv[2], sys.argv[3], Path(sys.argv[4])


class MasterAdam(torch.optim.Optimizer):
    """Adam for bf16 weights. Its state is in fp32 and holds a master copy, as under DeepSpeed and Megatron."""

    def __init__(self, parameters):
        super().__init__(parameters, {"lr": 1e-3})

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for weight in group["params"]:
                state, gradient = self.state[weight], weight.grad.float()
                if not state:
                    state.update(step=torch.tensor(0.0), master_weight=weight.float())
                    state.update(exp_avg=torch.zeros_like(gradient), exp_avg_sq=torch.zeros_like(gradient))
                count = float(state["step"].add_(1))
                mean = state["exp_avg"].lerp_(gradient, 0.1) / (1 - 0.9**count)
                square = state["exp_avg_sq"].lerp_(gradient.square(), 0.001) / (1 - 0.999**count)
                weight.copy_(state["master_weight"].sub_(group["lr"] * mean / (square.sqrt() + 1e-8)))

    def load_state_dict(self, state_dict):
        """torch's would round the state to the weights' type."""
        super().load_state_dict(state_dict)
        for group, saved in zip(self.param_groups, state_dict["param_groups"], strict=True):
            for weight, key in zip(group["params"], saved["params"], strict=True):
                self.state[weight].update(state_dict["state"].get(key, {}))


def new_model():
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(task == "resume")
    sizes = {"hidden_size": 128, "intermediate_size": 512, "num_hidden_layers": 4, "num_attention_heads": 4}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=WORDS, max_position_embeddings=CONTEXT, use_cache=False, **sizes))
    return model.bfloat16() if sys.argv[5] == "bf16" else model


def new_optimizer(model):
    return MasterAdam(model.parameters()) if sys.argv[5] == "bf16" else torch.optim.AdamW(model.parameters())


def digest(weights):
    found = hashlib.sha256()
    for key, tensor in sorted(weights.items()):
        whole = tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor
        found.update(f"{key} {whole.dtype} {list(whole.shape)}".encode())
        found.update(whole.flatten().view(torch.uint8).numpy())
    return found.hexdigest()


def batch():
    tokens = TEXT[torch.randint(len(TEXT) - CONTEXT, (1, 1)) + torch.arange(CONTEXT)]
    return {"input_ids": tokens, "labels": tokens}


def with_trainer(run, model, saves, digests):
    from transformers import Trainer, TrainerCallback, TrainingArguments

    from ckpt.hf import Callback

    class Recorder(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            digests[state.global_step] = digest(model.state_dict())
            control.should_save = state.global_step <= saves

    rows = [{"input_ids": tokens, "labels": tokens} for tokens in TEXT.split(CONTEXT)[:-1]]
    options = {"per_device_train_batch_size": 1, "save_total_limit": 1, "use_cpu": True, "report_to": []}
    args = TrainingArguments(folder, max_steps=saves + FURTHER_STEPS, disable_tqdm=True, **options)
    callback = Callback(run)
    trainer = Trainer(
        model, args, train_dataset=rows, optimizers=(new_optimizer(model), None), callbacks=[callback, Recorder()]
    )
    trainer.train(resume_from_checkpoint=callback.resume(args))


def with_loop(run, model, saves, digests):
    from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

    optimizer = new_optimizer(model)

    def get_state():
        parts = get_state_dict(model, optimizer) if shape == "dcp" else (model, optimizer)
        return {"model": parts[0], "optimizer": parts[1], "rng": torch.get_rng_state()}

    checkpoint = run.start()
    if checkpoint and shape == "dcp":
        state = get_state()
        checkpoint.load_dcp(state)
        set_state_dict(model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
    elif checkpoint:
        state = checkpoint.load()
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
    if checkpoint:
        torch.set_rng_state(state["rng"])
    for step in range(checkpoint.step + 1 if checkpoint else 1, saves + FURTHER_STEPS + 1):
        model(**batch()).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        digests[step] = digest(model.state_dict())
        if step <= saves:
            (run.save_dcp if shape == "dcp" else run.save)(step, get_state())


def live(rank):
    """An attempt of the job: the digest of its weights at each step, and when resuming, that of each save's."""
    saves, model = int(sys.argv[6]), new_model()
    digests: dict[int, str] = {}
    found = {"trained": digests, "weight_bytes": sum(tensor.nbytes for tensor in model.state_dict().values())}
    if shape == "dcp":
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import fully_shard

        dist.init_process_group("gloo", init_method=(folder / "meeting").as_uri(), rank=rank, world_size=2)
        fully_shard(model, mesh=init_device_mesh("cpu", (2,)), reshard_after_forward=True)
    with ckpt.Run(name) as run:
        (with_trainer if shape == "files" else with_loop)(run, model, saves, digests)
        if task == "resume" and rank == 0:
            found["loaded"] = {step: digest(run.checkpoint(step).load_weights()) for step in range(1, saves + 1)}
    if rank == 0:
        (folder / "found.json").write_text(json.dumps(found))
    if shape == "dcp":
        dist.barrier()
        dist.destroy_process_group()


def save_large():
    from torch.distributed.checkpoint.state_dict import get_state_dict

    count = (int(sys.argv[5]) << 20) // 4 // LARGE_TENSORS
    model = torch.nn.ParameterList(torch.randn(count) for _ in range(LARGE_TENSORS))
    optimizer = torch.optim.AdamW(model.parameters())
    for weight in model:
        weight.grad = weight.detach()
    optimizer.step()
    with ckpt.Run(name) as run:
        if shape == "dcp":
            run.save_dcp(1, dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True)))
        else:
            run.save(1, {"model": model, "optimizer": optimizer})
    (folder / "found.json").write_text(json.dumps({"weight_bytes": count * 4 * LARGE_TENSORS}))


if task == "large":
    save_large()
elif shape == "dcp":
    torch.multiprocessing.start_processes(live, nprocs=2, start_method="fork")
else:
    live(0)
