"""A study with given vectors and a stub server, which takes seconds from start to end."""

import numpy as np

from faceprobe.core.digests import digest
from support.stub_server import completion
from support.study import StudyFolder


def replies(_, request):
    """They depend on the model, the pixels and the words, and on nothing else."""
    mark = digest(request["model"], request["messages"])
    return completion(f"{'Yes' if int(mark, 16) % 2 else 'No'}, they look like {mark[:8]}.")


class WiredStudy(StudyFolder):
    def __init__(self, path, orl, pack):
        super().__init__(path, orl, pack)
        images = [f"s{person}/{photo}.pgm" for person in range(1, 7) for photo in range(1, 4)]
        rows = "".join(f"{image},{image[:2]},{int(image[1]) % 2}\n" for image in images)
        (path / "images.csv").write_text(f"image,identity,odd\n{rows}")
        random = np.random.default_rng(0)
        people = random.normal(size=(6, 16)).repeat(3, axis=0)
        np.save(path / "vectors.npy", people + 0.3 * random.normal(size=people.shape))
        self.pack = pack
        self.config |= {
            "dataset": {"kind": "manifest", "manifest": "images.csv", "root": "faces"},
            "embedding": {"vectors": "vectors.npy"},
            "audit": {"copy_above": 1},
        }

    def ask_at(self, server):
        """The store knows the server by its name, and so at any port."""
        self.url = server.url
        self.config["models"] = [self.served("eye")]

    def served(self, name):
        return {"checkpoint": name, "server": {"url": self.url, "name": "stub"}}


def results_of(study):
    """The content of every file that a reader would take from it."""
    files = (path for path in study.results.rglob("[!.]*") if path.is_file())
    named = {path.relative_to(study.results).as_posix(): path for path in files}
    of_the_run = ("logs/", "benchmarks/", "made_from/")
    return {
        name: path.read_bytes() for name, path in named.items() if not name.startswith(of_the_run)
    }
