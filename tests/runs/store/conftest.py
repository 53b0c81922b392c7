import pytest

from geotell.datasets.opening import open_dataset
from geotell.messages import Reply
from geotell.runs.store.photos import stamp_of
from geotell.runs.store.records import Attempt, Setup
from geotell.runs.store.writer import writing

PLAIN = Setup("m", "m")


@pytest.fixture
def store(manifest, out):
    """Stores a paid reply, the same for each sample but for its number, and gives the run."""

    def add(run=out, setup=PLAIN, samples=range(6), words="Pines.", dataset=manifest, **fields):
        repeat = fields.pop("repeat", 0)
        opened = open_dataset(dataset)
        chosen = [opened.samples[number] for number in samples]
        with writing(run, create=True) as writer:
            writer.register(opened, chosen, [setup])
            for sample in chosen:
                writer.stamp(sample.id, stamp_of([opened.path_of(sample)]))
                reply = Reply(f'{words} {{"lat": {sample.id}.5, "lon": 20}}', cost=0.25)
                attempt = Attempt(**{"reply": reply} | fields)
                writer.add([((setup.name, sample.id, repeat), attempt)])
                writer.pay("attempts", setup.model, 0.25)
        return run

    return add
