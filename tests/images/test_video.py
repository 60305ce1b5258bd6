from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from skimage import data

from napari_c2fnet import Project, read_image
from napari_c2fnet.errors import CancelledError, ImageError
from napari_c2fnet.images.frames import find_frames
from napari_c2fnet.images.reading import image_shapes
from napari_c2fnet.images.scan import EVERY_FRAME, FrameChoice
from napari_c2fnet.images.video_index import VideoIndex
from napari_c2fnet.images.video_reader import close_videos
from napari_c2fnet.project import adding

CAT = data.chelsea()
PAN = [np.ascontiguousarray(CAT[90:186, 3 * n : 3 * n + 128]) for n in range(100)]
B_FRAMES = {"bf": "2", "g": "12"}
OPEN_GOP = B_FRAMES | {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}
CLIPS = {
    "h264.mp4": ("libx264", B_FRAMES),
    "open.mp4": ("libx264", OPEN_GOP),
    "h264.mkv": ("libx264", OPEN_GOP),
    "h264.ts": ("libx264", OPEN_GOP),
    "h264.avi": ("libx264", OPEN_GOP),
    "h264.flv": ("libx264", B_FRAMES),
    "hevc.MOV": ("libx265", {"x265-params": "keyint=12:log-level=none", "preset": "ultrafast"}),
    "mpeg4.avi": ("mpeg4", B_FRAMES),
    "mjpeg.avi": ("mjpeg", {"strict": "-2"}),
    "mpeg2.mpg": ("mpeg2video", B_FRAMES | {"b": "2M"}),
    "mpeg2.ts": ("mpeg2video", B_FRAMES),
    "vp8.webm": ("libvpx", {"g": "12", "deadline": "realtime"}),
    "vp9.webm": ("libvpx-vp9", {"g": "12", "deadline": "realtime", "cpu-used": "8"}),
    "wmv2.wmv": ("wmv2", {"g": "12"}),
}


def record(path, pictures=PAN, times=None, turn=None):
    codec, options = CLIPS[path.name]
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, options)
        stream.cctx.height, stream.cctx.width = pictures[0].shape[:2]
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        for time, picture in zip(times or range(len(pictures)), pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts = time
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def test_a_title_that_is_not_utf8_does_not_matter(tmp_path):
    path = tmp_path / "mpeg4.avi"
    expected = in_order(record(path))
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9t\xe9!"))
    assert b"\xe9t\xe9!" in path.read_bytes()
    np.testing.assert_array_equal(read_image(path, 3), expected[3])


def in_order(path):
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def check_jumps(path):
    truth = in_order(path)
    for _ in range(2):  # The second time, from the notes that the first one left.
        assert image_shapes(path) == dict.fromkeys(range(len(truth)), (96, 128))
        for number in [*range(len(truth) - 1, 0, -7), 0, 1, 60, 61, 59]:
            close_videos()
            assert np.array_equal(read_image(path, number), truth[number]), number
    with pytest.raises(ImageError, match=f"has no frame {len(truth)}"):
        read_image(path, len(truth))


def numbers(project):
    return [entry.frame for entry in project.entries()]


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("C2FNET_CACHE", str(tmp_path / "cache"))
    yield
    close_videos()


@pytest.fixture
def project(tmp_path):
    with Project.open(tmp_path / "study.c2fnet", create=True) as project:
        yield project


@pytest.fixture
def decoded(monkeypatch):
    """Gains an item for each frame that is decoded."""
    frames, decode = [], VideoIndex._decode

    def counting(self, packets):
        for frame in decode(self, packets):
            frames.append(None)
            yield frame

    monkeypatch.setattr(VideoIndex, "_decode", counting)
    return frames


@pytest.mark.parametrize("name", CLIPS)
def test_a_jump_gives_the_frame_that_decoding_in_order_gives(tmp_path, name, decoded):
    path = record(tmp_path / name)
    check_jumps(path)
    close_videos()
    decoded.clear()
    read_image(path, 95)
    assert len(decoded) < 30


@pytest.mark.parametrize("name", ["mpeg2.mpg", "wmv2.wmv", "h264.avi"])
def test_frames_of_a_few_bytes_are_told_apart(tmp_path, name):
    flat = [np.full_like(PAN[0], n // 5 * 12) for n in range(100)]
    check_jumps(record(tmp_path / name, flat))


def test_frames_are_counted_not_timed_when_the_rate_varies(tmp_path):
    check_jumps(record(tmp_path / "h264.mp4", times=[n + n * n // 40 for n in range(100)]))


@pytest.mark.parametrize("name", ["h264.ts", "mpeg2.ts"])
def test_recordings_that_were_cut_or_joined_are_frame_exact(tmp_path, name):
    content = record(tmp_path / name).read_bytes()
    (tmp_path / "cut.ts").write_bytes(content[len(content) // 188 // 7 * 188 :])
    check_jumps(tmp_path / "cut.ts")
    other = record(tmp_path / name, PAN[::-1]).read_bytes()
    (tmp_path / "joined.ts").write_bytes(content + other)
    check_jumps(tmp_path / "joined.ts")


def test_frames_that_an_edit_has_trimmed_are_not_counted(tmp_path):
    path = record(tmp_path / "h264.mp4", times=range(-5, 95))
    assert len(in_order(path)) == 95
    check_jumps(path)


def test_reading_on_or_a_step_back_decodes_no_frame_twice(tmp_path, decoded):
    path = record(tmp_path / "mpeg4.avi")
    for number in range(1, 100):
        read_image(path, number)
        read_image(path, number - 1)
    assert len(decoded) <= 101


@pytest.mark.parametrize("name", ["h264.mp4", "mpeg2.mpg"])
def test_threads_get_the_frames_that_they_ask_for(tmp_path, name):
    path = record(tmp_path / name)
    truth, wanted = in_order(path), np.random.default_rng(0).permutation(100).tolist()
    with ThreadPoolExecutor(4) as pool:
        frames = list(pool.map(lambda number: read_image(path, number), wanted))
    assert np.array_equal(frames, [truth[number] for number in wanted])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_turned_video_is_read_upright(tmp_path, project, quarters, mirrored):
    path = record(tmp_path / "h264.mp4", PAN[:3], turn=(90 * quarters, mirrored))
    expected = np.rot90(in_order(path)[2], quarters)[:, :: -1 if mirrored else 1]
    project.add(path, choice=EVERY_FRAME)
    assert project.entry("h264.mp4#2").shape == expected.shape[:2]
    assert np.array_equal(project.image("h264.mp4#2"), expected)


def test_a_frozen_picture_is_added_once_and_numbers_stay_true(tmp_path, project):
    rng = np.random.default_rng(0)
    frozen = [
        (PAN[20] + rng.normal(0, 2, (96, 128, 3))).clip(0, 255).astype("u1") for _ in range(9)
    ]
    frozen[6][40:46, 60:66] = 255
    path = record(tmp_path / "clips" / "h264.mp4", [PAN[0], PAN[10], *frozen, PAN[30]])
    project.add(path.parent)
    assert numbers(project) == [0, 1, 2, 8, 9, 11]
    assert {entry.group for entry in project.entries()} == {"h264.mp4"}
    assert np.array_equal(project.image("h264.mp4#11"), in_order(path)[11])
    assert [frame.number for frame in find_frames(path, FrameChoice())] == numbers(project)
    assert [frame.name for frame in find_frames(path)] == [f"h264.mp4#{n}" for n in range(12)]


def test_a_stride_is_kept_until_another_is_asked_for(tmp_path, project, decoded):
    path = record(tmp_path / "clips" / "h264.mp4")
    project.add(path, choice=FrameChoice(stride=40))
    decoded.clear()
    assert (project.add(tmp_path / "clips").new, decoded) == (0, [])
    assert numbers(project) == [0, 40, 80]
    assert project.add(path, choice=FrameChoice(stride=20)).new == 2
    assert sorted(numbers(project)) == [0, 20, 40, 60, 80]


@pytest.mark.parametrize("name", ["h264.mp4", "mpeg4.avi"])
def test_a_cancelled_video_is_taken_up_where_it_stopped(
    tmp_path, project, monkeypatch, decoded, name
):
    def cancel(task, done, total):
        assert name in task
        assert 100 <= total <= 103
        if done == 71:
            raise CancelledError

    monkeypatch.setattr(adding, "COMMIT_SECONDS", 0)
    path = record(tmp_path / "clips" / name, [PAN[n // 4 * 4] for n in range(100)])
    with pytest.raises(CancelledError):
        project.add(path, cancel, FrameChoice(stride=3))
    assert 60 < numbers(project)[-1] < 71
    close_videos()
    decoded.clear()
    project.add(tmp_path / "clips")
    assert len(decoded) < 55
    assert numbers(project) == [frame.number for frame in find_frames(path, FrameChoice(stride=3))]


def test_a_long_video_can_be_cancelled_before_it_has_been_read(tmp_path, project):
    def cancel(task, done, total):
        assert done < total == 5_000_000
        raise CancelledError

    (tmp_path / "long.mp4").write_bytes(bytes(5_000_000))
    with pytest.raises(CancelledError):
        project.add(tmp_path / "long.mp4", cancel)
    assert not project.entries()


def test_a_video_that_has_changed_gains_no_frames(tmp_path, project):
    path = record(tmp_path / "h264.mp4")
    project.add(path, choice=FrameChoice(stride=50))
    record(path, PAN[::-1])
    again = project.add(path, choice=FrameChoice())
    assert again.problems == [f"{path}: has changed since it was added"]
    assert numbers(project) == [0, 50]


def test_damage_is_reported_and_does_not_shift_later_frames(tmp_path, project):
    path = record(tmp_path / "h264.mp4")
    truth, content = in_order(path), bytearray(path.read_bytes())
    with av.open(path) as container:
        packet = [p for p in container.demux(video=0) if not p.is_keyframe][40]
        content[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(content)
    [problem] = project.add(path, choice=EVERY_FRAME).problems
    assert "h264.mp4: is damaged in places" in problem
    assert np.array_equal(project.image("h264.mp4#99"), truth[99])


def test_a_playlist_named_like_a_video_is_not_followed(tmp_path):
    record(tmp_path / "h264.mp4", PAN[:3])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile h264.mp4\n")
    with pytest.raises(ImageError, match=r"list\.mp4: cannot be read"):
        read_image(tmp_path / "list.mp4")


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_video_that_was_cut_short_is_reported(tmp_path, project, suffix):
    options = {"movflags": "faststart"} if suffix == "mp4" else {}
    with av.open(path := tmp_path / f"a.{suffix}", "w", options=options) as file:
        stream = file.add_stream("mpeg4", 5, {"g": "1"}, width=64, height=48)
        for picture in np.random.default_rng(0).integers(0, 256, (40, 48, 64, 3), np.uint8):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode())
    assert not project.add(path).problems
    (cut := path.with_stem("cut")).write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    added = project.add(cut)
    assert added.new > 10
    assert "cut short" in added.problems[0] or "damaged" in added.problems[0]


@pytest.mark.parametrize("full_range", [False, True])
def test_bt709_is_decoded_by_its_own_matrix_and_range(tmp_path, full_range):
    red, green, blue = colour = 200, 60, 50
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    planes = np.array([luma, (blue - luma) / 1.8556, (red - luma) / 1.5748])
    planes = (
        np.add(planes, [0, 128, 128])
        if full_range
        else planes * [219, 224, 224] / 255 + [16, 128, 128]
    )
    frame = av.VideoFrame.from_ndarray(
        np.tile(planes.round().astype("u1")[:, None, None], (48, 64)), "yuv444p"
    )
    with av.open(tmp_path / "a.mkv", "w") as file:
        stream = file.add_stream("ffv1", 25, width=64, height=48, pix_fmt="yuv444p")
        for tagged in (stream.cctx, frame):
            tagged.colorspace, tagged.color_range = 1, 1 + full_range
        file.mux([*stream.encode(frame), *stream.encode()])
    np.testing.assert_allclose(read_image(tmp_path / "a.mkv")[9, 9], colour, atol=2)
