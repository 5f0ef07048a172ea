"""How much memory this process holds."""

from pathlib import Path


def resident(field):
    """In bytes: "VmRSS" is now, and "VmHWM" the peak."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024


def forget_peak():
    Path("/proc/self/clear_refs").write_text("5")
    return resident("VmRSS")
