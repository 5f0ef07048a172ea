"""Saves of Diffusers, in the forms that its training examples leave. Environment: frameworks-torch."""

from job_support import expect, run, tensorboard_curves

# isort: split
import torch
from accelerate import Accelerator
from diffusers import DDPMPipeline, DDPMScheduler, LDMPipeline, StableDiffusionPipeline, UNet2DModel, VQModel
from diffusers.training_utils import EMAModel


def tiny_unet():
    torch.manual_seed(0)
    blocks = {"block_out_channels": (4,), "down_block_types": ("DownBlock2D",), "up_block_types": ("UpBlock2D",)}
    return UNet2DModel(sample_size=8, layers_per_block=1, norm_num_groups=2, add_attention=False, **blocks)


def tiny_pipeline():
    """It has two components with weights."""
    return LDMPipeline(VQModel(block_out_channels=(4,), norm_num_groups=2), tiny_unet(), DDPMScheduler())


def training():
    """Accelerate's states, with the models put in subfolders by a hook, and the final pipeline beside them."""
    accelerator = Accelerator(cpu=True, log_with="tensorboard", project_dir="logs")
    unet = tiny_unet()
    average = EMAModel(unet.parameters(), model_cls=UNet2DModel, model_config=unet.config)

    def save_models(_models, weights, folder):
        unet.save_pretrained(f"{folder}/unet")
        average.save_pretrained(f"{folder}/unet_ema")
        weights.clear()

    accelerator.register_save_state_pre_hook(save_models)
    optimizer = torch.optim.AdamW(unet.parameters())
    unet, optimizer, scheduler = accelerator.prepare(unet, optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 4))
    accelerator.init_trackers("train_unconditional")
    saves = {}
    for step in range(1, 13):
        loss = unet(torch.randn(2, 3, 8, 8), step).sample.square().mean()
        accelerator.backward(loss)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        average.step(unet.parameters())
        accelerator.log({"loss": loss.item(), "lr": scheduler.get_last_lr()[0]}, step=step)
        if step % 4 == 0:
            saves[accelerator.save_state(f"checkpoint-{step}")] = step
    DDPMPipeline(unet, DDPMScheduler()).save_pretrained(".")
    accelerator.end_training()
    return expect(saves | {".": step}, curves=tensorboard_curves())


def pipeline():
    tiny_pipeline().save_pretrained(".")
    return expect({".": None})


def sharded_variant():
    """Full and half precision in one folder, as on the Hub."""
    both = tiny_pipeline()
    both.save_pretrained(".", max_shard_size="12KB")
    both.to(torch.float16).save_pretrained(".", variant="fp16", max_shard_size="6KB")
    return expect({".": None})


def model():
    tiny_unet().save_pretrained(".")
    return expect({".": None})


def lora():
    layers = {"mid_block.to_q.lora.down.weight": torch.randn(2, 4), "mid_block.to_q.lora.up.weight": torch.randn(4, 2)}
    StableDiffusionPipeline.save_lora_weights(".", unet_lora_layers=layers)
    return expect({".": None})


if __name__ == "__main__":
    run(training, pipeline, sharded_variant, model, lora)
