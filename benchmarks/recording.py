"""A long 1080p recording in a real window: opening, scrubbing, playing, saving, and memory.

python benchmarks/recording.py FOLDER [--minutes 60]

It writes `FOLDER/recording.mp4`, 45 MB a minute: ten seconds of a polyp clip in a recorder's
layout, repeated, with one keyframe in 250 frames.
"""

import shutil
import sys
import time
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
from qtpy.QtWidgets import QApplication
from sets import clips, parser

from napari_c2fnet import Details, read_image
from napari_c2fnet.project.stretches import FrameMask, save_stretch, undo_stretch

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from window import Window


def record(path, files, minutes):
    with av.open(path, "w") as video:
        options = {"preset": "veryfast", "g": "250", "sc_threshold": "0", "b": "6M"}
        stream, packets = video.add_stream("libx264", 25, options), []
        stream.cctx.height, stream.cctx.width = 1080, 1920
        for number, file in enumerate(files):
            frame = np.zeros((1080, 1920, 3), np.uint8)
            frame[40:1040, 530:1880] = cv2.resize(read_image(file), (1350, 1000))
            cv2.putText(frame, f"Patient 0042  {number / 25:.0f} s", (30, 80), 0, 1, (255,) * 3, 2)
            packets += stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24"))
        packets += stream.encode()
        for turn in range(round(minutes * 60 * 25 / len(files))):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.pts, copy.dts = (at + turn * len(files) for at in (packet.pts, packet.dts))
                copy.stream, copy.time_base = stream, packet.time_base
                copy.is_keyframe = packet.is_keyframe
                video.mux(copy)


def timed(window, action, done):
    start = time.perf_counter()
    action()
    window.wait(done, 900)
    return time.perf_counter() - start


def main():
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path)
    arguments.add_argument("--minutes", type=float, default=60)
    options = arguments.parse_args()
    if not (path := options.folder / "recording.mp4").exists():
        [(_, pairs)] = clips(options.data / "polyp/polypgen-train", "clip5")
        record(path, [image for image, _ in pairs], options.minutes)
    shutil.rmtree(f"{path}.c2fnet", ignore_errors=True)
    application, window = QApplication([]), Window()  # noqa: F841
    window.pause(2)

    def report(what):
        print(f"{what}; {psutil.Process().memory_info().rss / 1e6:,.0f} MB", flush=True)

    first = timed(window, lambda: window.workspace.open(path), lambda: window.viewer.layers)
    timeline = window.controller.timeline
    ready = first + timed(window, list, lambda: timeline.overview and timeline.follower.segmenter)
    report(f"First frame after {first:.1f} s, timeline and model after {ready:.1f} s")
    clip, rough, exact = timeline.follower.clip, [], []
    for frame in np.random.default_rng(0).integers(0, clip.count, 12).tolist():
        moved = lambda before=timeline.frame: timeline.frame != before  # noqa: E731
        rough.append(timed(window, lambda at=frame: timeline.seek(at, rough=True), moved))
        exact.append(rough[-1] + timed(window, list, lambda at=frame: timeline.frame == at))
        window.wait(lambda: not timeline.moving)
    report(f"Scrubbing takes {np.median(rough):.3f} s, the exact frame in {np.median(exact):.1f} s")
    for _ in range(3):
        end = timeline.frame + 250
        seconds = timed(window, timeline.play, lambda end=end: timeline.frame >= end)
        timeline.pause()
        window.pause(10)
        report(f"Plays {250 / seconds:.1f} frames a second")
    window.workspace.tasks.stop()
    timeline.set_scanning(False)
    nothing, start = np.zeros(clip.first.shape, np.uint8), time.perf_counter()
    masks = (FrameMask(frame, nothing, Details(origin="playback")) for frame in range(1500))
    stretch, saved = save_stretch(clip, masks), time.perf_counter()
    undo_stretch(clip.project, stretch)
    report(
        f"A minute is saved in {saved - start:.1f} s, undone in {time.perf_counter() - saved:.1f} s"
    )
    window.close()


if __name__ == "__main__":
    main()
