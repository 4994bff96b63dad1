"""The steps of the distillation recipe: label, distil, fit the heads twice, export, report."""

import dataclasses

from mer_tf.cache.windows import window_length
from mer_tf.datasets import Dataset, Song, split_source
from mer_tf.distillation.encoder import distil
from mer_tf.distillation.teacher_labels import label_songs
from mer_tf.models.trained import Trained
from mer_tf.settings import Distillation, Settings
from mer_tf.training import inputs, music_head
from mer_tf.training.pretraining import DistilledEncoder
from mer_tf.training.sounds import gather
from mer_tf.workflows.heads import fit_song_heads, own_timelines, with_timeline_heads
from mer_tf.workflows.left_out import LeftOut
from mer_tf.workflows.run import Run
from mer_tf.workflows.run_folder import RunFolder


def build_model(
    music: Dataset,
    not_music: list[Dataset],
    settings: Distillation,
    keep_encoder: bool,
    folder: RunFolder,
) -> LeftOut:
    run = Run(f"Distilling on {music.name}", settings, folder, [music, *not_music])
    report, session = run.report, run.session
    training, scored = split_source(music.rated, settings.data.validation_fraction, settings.seed)
    used = {id(song) for song in training + scored}
    both = [song for song in music.songs if id(song) in used]
    if keep_encoder:
        encoder = DistilledEncoder.bundled()
    else:
        unrated = [song for song in music.songs if song.rating is None and song.is_for_training]
        heard = music.songs if settings.student.hear_all else training + unrated
        labels = run.left_out.after(label_songs(heard, settings.student, settings.seed))
        encoder = distil(labels, settings.student, session.stage("distillation"))
    if other := [song for dataset in not_music for song in dataset.songs]:
        window = window_length(music.songs, settings.data)
        (extractor,) = inputs.extractors_of(Settings(data=settings.data), window)
        sounds = run.left_out.after(gather(encoder.model, extractor, run.readable(both), other))
        head = music_head.fit(sounds)
        encoder = dataclasses.replace(encoder, music_head=head)

    def fitted(songs: list[Song], name: str) -> Trained:
        stage = session.stage(name)
        model = fit_song_heads(run, music, songs, settings, stage, encoder)
        return with_timeline_heads(run, model, own_timelines(songs), settings.timeline, stage)

    twin, whole = folder.draft / "source_model", folder.draft / "model"
    held_out = run.score_source(run.export(fitted(training, "twin"), twin, training), scored)
    model = fitted(both, "whole")
    model.card.scores["twin"] = held_out.scores
    run.export(model, whole, training)
    report.notes.append(
        "The scores are the twin's, whose heads trained on the training split alone."
    )
    report.add_assessments(held_out, None, None)
    return run.conclude()
