"""Whatever a user keeps in work/ and results/, neither `clean` nor `forget` changes it."""

import random
import shutil
from pathlib import Path

import polars as pl
import pytest

from faceprobe.core.packages import run_uv
from support.removing import TURNED, a_shown_image, files_in, fill_stores, listed_in

# The names of users' files, and names that are nearly faceprobe's own.
NAMES = (
    *("notes.txt", "analysis.ipynb", "mine.npy", "mine.parquet", "mine.log", "mine.tex", "1.log"),
    *("mine.json", "mine.png", "report copy.html", "model.safetensors", "1-2.parquet", "python4x"),
    *(".hidden", "draft.partial", "0123456789abcdef.jpg", "naïve [1].csv", "launch.json"),
)
FOLDERS = ("", "", "", "mine", "old/deep", "merged-llama_7b", "ab", "arcface-0", "vllm-py3.9-0")


def scatter(chance, image):
    """Puts a file or a link of the user's in every folder. Returns the paths of those."""
    (table := Path("outside/table.parquet")).parent.mkdir()
    pl.DataFrame({"image": [image], "key": ["0"], "pair_id": ["1"]}).write_parquet(table)
    contents = [Path("faces", image).read_bytes(), f"{image}\n".encode(), table.read_bytes(), b"{}"]
    for store in "vectors", "stimuli", "launches":
        shutil.copytree(f"work/{store}", f"outside/{store}")
    targets = [path.resolve() for path in Path("outside").rglob("*")] + [Path("nowhere")]
    folders = {path.parent for path in files_in("work", "results")}
    folders |= {above for folder in folders for above in folder.parents[:-1]}
    made = []
    for folder in sorted(folders) * 2:
        path = folder / chance.choice(FOLDERS) / chance.choice(NAMES)
        if not (path.exists() or path.is_symlink()):
            path.parent.mkdir(parents=True, exist_ok=True)
            if chance.random() < 0.3:
                path.symlink_to(chance.choice(targets))
            else:
                path.write_bytes(chance.choice(contents))
            made.append(path)
    return made


def move_behind_a_link(folder):
    folder.symlink_to(Path(shutil.move(folder, f"outside/linked {folder.name}")).resolve())


@pytest.mark.parametrize("seed", range(4))
def test_a_users_files_and_links_are_unchanged_by_both_commands(faceprobe, wired, seed):
    chance, image = random.Random(seed), a_shown_image(wired)
    wired.config["conditions"] = TURNED
    wired.run_here(until="edits")
    fill_stores()
    Path("work/envs").unlink()
    run_uv("venv", f"work/envs/vllm-py3.11-{'0' * 12}", purpose="make an environment")
    mine = scatter(chance, image)
    edited = chance.choice(sorted(Path("results/small/tables").glob("accuracy.*")))
    edited.write_text(f"Mended by hand, for {image}.")
    theirs = {path: content for path, content in files_in(".").items() if path in [*mine, edited]}
    linkable = ["work/features", "work/stimuli/index", "work/launches", "results/small/figures"]
    move_behind_a_link(linked := Path(linkable[seed]))
    theirs = {path: content for path, content in theirs.items() if linked not in path.parents}
    before, outside = files_in("work", "results"), files_in("outside", "faces")

    commands = [("clean", "--yes"), ("forget", image, "--yes")]
    chance.shuffle(commands)
    output = {command[0]: faceprobe(*command) for command in commands}

    after = files_in("work", "results")
    assert len(theirs) > 80
    assert {path: after.get(path) for path in theirs} == theirs
    assert files_in("outside", "faces") == outside
    gone = {path.parts[1] for path in before.keys() - after.keys()}
    assert gone >= {"small", "vectors", "stimuli", "envs"}
    left = output["forget"].partition("cannot show that it wrote them")[2]
    of_the_results = [path for path in theirs if path.parts[0] == "results"]
    assert [path for path in [*of_the_results, linked] if not listed_in(left, path)] == []
    assert "not complete" in left
