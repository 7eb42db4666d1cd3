"""The command, for scale.py: each network runs once on each clip, and its files are copied for the rest.

Probing, frames, narration, matches, pseudo-boxes, shards, index segments, training, reports and all of the
store's bookkeeping are as ever.
"""

from pathlib import PurePosixPath

from showtell.pipelines import cli
from showtell.pipelines.environment import prepare_environment

CLIPS = 10  # the video named n is clip n % CLIPS
NETWORKS = {
    "c3d_features",
    "frame_features",
    "detections",
    "word_embeddings",
    "narration_index",
    "moment_index",
    "object_index",
}


def main():
    prepare_environment()
    from showtell.assets.step import Step

    refresh, originals = Step.refresh, {}

    def refresh_by_copying(step, keys, work, *others, **options):
        def copy(video, result):
            if video not in step.videos:  # a segment of an index
                return work(video, result)
            clip = step.stage.name, int(PurePosixPath(step.videos[video].file.path).stem) % CLIPS
            if clip not in originals:
                facts = work(video, result)
                originals[clip] = dict(facts), {name: result.read(name) for name in result.names()}
                return facts
            facts, files = originals[clip]
            for name, data in files.items():
                result.write(name, data)
            return dict(facts)

        return refresh(step, keys, copy if step.stage.name in NETWORKS else work, *others, **options)

    Step.refresh = refresh_by_copying
    cli.main()


if __name__ == "__main__":
    main()
