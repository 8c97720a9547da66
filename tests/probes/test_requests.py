import polars as pl

from faceprobe.config.probes import Probes
from faceprobe.probes.prompts import Wording
from faceprobe.probes.questions import questions_file
from faceprobe.probes.requests import first_round
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import QUESTIONS

PAIRS = pl.DataFrame({"pair_id": ["p", "q"], "image_a": ["a", "a"], "image_b": ["b", "c"]})
ONE_QUESTION = {"jaw": "Is the {jaw} wide?"}


def paper_requests(layout):
    requests = first_round(PAIRS, Wording(Probes(), layout, ONE_QUESTION), {})
    return requests.select("probe", "item", "question", "images", "request")


def test_there_are_50_distinct_questions_on_structure():
    questions = read_table(questions_file(Probes()), QUESTIONS)
    assert questions["question"].n_unique() == questions.height == 50
    assert questions["region"].n_unique() == 9
    assert not questions["question"].str.contains("(?i)hair|make-?up|smil|beard|glasses").any()


def test_each_image_is_asked_alone_and_once():
    same = "Do these two images show the same person? Answer yes or no."
    jaw = "Is the {jaw} wide? Answer yes or no."
    assert paper_requests("separate").rows() == [
        ("attribute", "a", "jaw", ["a"], jaw),
        ("attribute", "b", "jaw", ["b"], jaw),
        ("identity", "p", None, ["a", "b"], same),
        ("attribute", "c", "jaw", ["c"], jaw),
        ("identity", "q", None, ["a", "c"], same),
    ]


def test_a_stitched_pair_has_a_prompt_to_match():
    requests = paper_requests("stitched")
    assert requests.filter(probe="identity")["request"].str.contains("side by side").all()


def test_a_users_questions_are_put_to_a_stitched_pair_too():
    probes = Probes(identity="Are they siblings?", inverted="Are they unrelated?")
    requests = first_round(PAIRS, Wording(probes, "stitched", {}), {"inverted": True})
    assert set(requests["request"]) == {
        "This image shows two photographs side by side. Are they siblings? Answer yes or no.",
        "This image shows two photographs side by side. Are they unrelated? Answer yes or no.",
    }
    own = probes.model_copy(update={"identity_stitched": "Is the left a sibling of the right?"})
    assert Wording(own, "stitched", {}).identity.startswith("Is the left")
