"""The labels of flame graphs, and the limits on their size."""
import random
from collections import Counter

import pytest

from support import named
from support.pictures import Flame

KERNEL = "Eigen::internal::gebp_kernel::operator()"
PRODUCT = "Eigen::internal::general_matrix_matrix_product::run"
# A name, and its label where there is room for so many characters.
LABELS = [
    (KERNEL, 40, KERNEL),
    (KERNEL, 30, "gebp_kernel::operator()"),
    (KERNEL, 12, "gebp_kernel"),
    (KERNEL, 8, "gebp_k.."),
    (PRODUCT, 20, "general_matri..::run"),
    (PRODUCT, 10, "run"),
    ("app::codec::Decoder::decode_frame", 25, "Decoder::decode_frame"),
    ("app::codec::Decoder::decode_frame", 10, "decode_f.."),
    ("app::Decoder::feed(app::io::Buffer&)", 25, "Decoder::feed(Buffer&)"),
    ("app::Decoder::~Decoder", 20, "~Decoder"),
    ("app::log::Stream::operator<<", 20, "Stream::operator<<"),
    ("app::log::Stream::operator->", 12, "operator->"),
    ("app::log::Stream::operator>(app::X)", 12, "operator>"),
    ("app::Arena::operator new[]", 15, "operator new[]"),
    ("app::Name::operator std::string_view", 22, "operator string_view"),
    ("(anonymous namespace)::checksum", 20, "checksum"),
    ("app::sort(int)::{lambda(a::B)#1}::operator()", 36, "sort(int)::{lambda(B)#1}::operator()"),
    ("app::sort(int)::{lambda(a::B)#1}::operator()", 12, "sort::{lam.."),
    ("std::map<a::B, c::D>::lower_bound", 24, "map<B, D>::lower_bound"),
    (f"std::vector<{'a::B, ' * 1000}int>::reserve_more", 12, "reserve_more"),
    ("app::detail::helper@left.cc", 15, "helper@left.cc"),
    ("app::net::scan [or app::dsp::scan_all]", 20, "scan [or scan_all]"),
    ("<app::codec::Decoder as app::Run>::go", 22, "<Decoder as Run>::go"),
    ("app::codec::mix_channels::<u32>", 13, "mix_channels"),
    ("app::codec::unpack::{closure#1}", 20, "unpack::{closure#1}"),
    ("app::codec::mix_channels::h0632161aea144281", 13, "mix_channels"),
    ("github.com/acme/go-dsp/fft.(*Plan).Execute", 20, "fft.(*Plan).Execute"),
    ("github.com/acme/go-dsp/fft.(*Plan).Execute", 8, "Execute"),
    ("main.transform.func1", 16, "transform.func1"),
    ("std::ostream::flush_all@plt", 11, "flush_all.."),
    ("tcp_parse_options.isra.0", 12, "tcp_parse_.."),
    ("lager::Regal::größenänderung", 12, "größenände.."),
    ("倉庫::棚::在庫を数える", 10, "在庫を数.."),
]


def labelled(path):
    """Each name has a caller of its own, and a width in pixels as its count."""
    stacks = [
        ([f"f{at}", name], round(6 + 6.7 * (room + 0.5)))
        for at, (name, room, _) in enumerate(LABELS)
    ]
    for first in range(0, len(stacks), 5):
        part = stacks[first : first + 5]
        rest = (["rest"], 1180 - sum(count for _, count in part))
        yield named.write(path, [*part, rest])


def test_labels_lose_their_namespaces_before_they_are_cut():
    found = {
        frame.path: frame.label
        for profile in labelled("p")
        for frame in Flame("--no_strip_temp", profile).frames
    }
    assert [(name, found[f"f{at}", name]) for at, (name, _, _) in enumerate(LABELS)] == [
        (name, label) for name, _, label in LABELS
    ]


def test_labels_of_lines_and_files():
    frame = ("app::codec::Decoder::decode_frame", "/home/build/project/src/codec/decoder.cc", 7)
    named.write("p", [([frame], 15), (["rest"], 85)])
    assert "Decoder::decode_frame" in Flame("--lines", "p").labels().values()
    assert Flame("--files", "p").labels()[frame[1]] == "decoder.cc"


def is_drawn_as(stack, path, markers):
    """Whether the path is the stack, with a marker in the place of any frames that it lacks."""
    places = {0}
    for name in path:
        if name in markers:
            places = set(range(min(places), len(stack) + 1))
        else:
            places = {at + 1 for at in places if stack[at : at + 1] == [name]}
        if not places:
            return False
    return len(stack) in places


def random_walk(chance, depth):
    return [chance.choice(("left", "right")) for _ in range(depth)]


CHAIN = [f"step_{at}" for at in range(2000)]
DEEP = {
    "direct": lambda chance: ["walk"] * chance.randint(1, 2000),
    "mutual": lambda chance: (["expr", "term", "factor"] * 700)[: chance.randint(1, 2000)],
    "branching": lambda chance: random_walk(chance, 2000),
    "shallow-branching": lambda chance: [f"{side:_<40}" for side in random_walk(chance, 195)],
    "two-recursions": lambda chance: ["walk"] * chance.randint(9, 900) + ["visit"] + ["sort"] * 300,
    "no-repetition": lambda chance: CHAIN[: chance.randint(100, 2000)],
    "one-long-stack": lambda chance: CHAIN,
    "long-cycle": lambda chance: (CHAIN[:500] * 4)[: chance.randint(100, 2000)],
}


@pytest.mark.parametrize("kind", DEEP)
def test_deep_stacks_are_bounded_and_keep_their_leaves(kind):
    chance = random.Random(1)
    stacks = [
        (["main", *DEEP[kind](chance), leaf], count)
        for leaf, count in [("hot", 6), ("cold", 2)] * 25
    ]
    stacks.append((["main", "idle", "poll", "idle"], 50))
    flame = Flame(named.write("p", stacks))
    assert len(flame.source) < 200_000 and flame.height < 1700
    assert f"up to {max(len(stack) for stack, _ in stacks)} frames deep" in flame.caveats
    drawn, leaves = flame.stacks(), Counter()
    markers = {frame.name for frame in flame.frames if frame.is_marker}
    for path, count in drawn.items():
        leaves[path[-1]] += count
        assert count <= sum(n for stack, n in stacks if is_drawn_as(stack, path, markers))
    assert leaves == {"hot": 150, "cold": 50, "idle": 50} and markers
    assert drawn["main", "idle", "poll", "idle"] == 50
    assert max(frame.count for frame in flame.frames if frame.name == "hot") >= 40
    assert all(abs(frame.width / 1180 - frame.count / 250) < 1e-4 for frame in flame.frames)
    assert ("visit" in flame.labels()) == (kind == "two-recursions")


def test_a_marker_says_what_it_stands_for():
    named.write("p", [(["main", *["expr", "term"] * 1000, "lex"], 1)])
    marker = "[recursion: up to 1998 frames left out]"
    flame = Flame("p")
    assert flame.stacks() == {("main", "expr", marker, "term", "lex"): 1}
    assert flame.frames[3].about == "through expr, term"
    named.write("p", [(CHAIN, 1)])
    assert Flame("p").stacks() == {(*CHAIN[:64], "[up to 1920 frames left out]", *CHAIN[-16:]): 1}


def test_stacks_within_the_limit_are_drawn_whole():
    flame = Flame(named.write("p", [(["walk"] * 200, 1)]))
    assert flame.stacks() == {("walk",) * 200: 1} and not flame.caveats


def test_a_folded_difference_adds_up():
    named.write("base", [(["main", *["walk"] * 900, "old"], 30), (["main", "same"], 10)])
    named.write("p", [(["main", *["walk"] * 700, "new"], 10), (["main", "same"], 10)])
    frames = {frame.name: (frame.count, frame.width) for frame in Flame("--base=base", "p").frames}
    assert (frames["old"], frames["new"]) == ((-30, 708), (10, 236))


def test_a_wide_profile_is_bounded_and_keeps_its_leaves():
    stacks = [(["main", f"handler_{at}", *CHAIN[:4], "memcpy"], 1) for at in range(4000)]
    flame = Flame(named.write("p", [*stacks, (["main", "idle"], 1000)]))
    assert len(flame.source) < 2_000_000 and "Frames below 0.05% are left out" in flame.caveats
    assert flame.stacks() == {
        ("main", "[narrow frames left out]", "memcpy"): 4000,
        ("main", "idle"): 1000,
    }


SHOWN = (
    "[...document.querySelectorAll('#frames g:not(.away)')].map((g) => g.children[2].textContent)"
)
ESCAPE = "\ue00c"


@pytest.mark.heavy
def test_the_script_fits_labels_as_the_picture_does(browser):
    names = [name for name, _, _ in LABELS] + named.AWKWARD
    for rooms in (range(2, 17), range(17, 24), range(24, 40, 4)):
        stacks = [([f"f{room}", *names], round(6 + 6.7 * (room + 0.5))) for room in rooms]
        stacks.append((["rest"], 1180 - sum(count for _, count in stacks)))
        browser.open(named.write("p", stacks), name="flame.svg")
        drawn = browser.script(SHOWN)
        browser.script(
            "document.querySelectorAll('#frames text').forEach((t) => t.replaceChildren())"
        )
        browser.press(ESCAPE)
        assert browser.script(SHOWN) == drawn and len(set(drawn)) > len(names)


@pytest.mark.heavy
def test_zooming_refits_labels_and_search_sees_whole_names(browser):
    stacks = [(["a", KERNEL], 2), (["a", "other"], 8), (["b", KERNEL], 5), (["rest"], 85)]
    browser.open(named.write("p", stacks), name="flame.svg")
    browser.find("#frames g:nth-child(2)").click()
    assert browser.script(SHOWN) == ["all", "a", "gebp_kernel::operator()", "other"]
    browser.press(ESCAPE, "/", "Eigen::internal")
    browser.find("#heading").click()
    assert browser.text("#status") == "Matched: 7.0%"


@pytest.mark.heavy
def test_the_html_report_drops_namespaces_too(browser):
    browser.open(named.write("p", [([KERNEL], 15), (["rest"], 85)]))
    browser.script("window.drawn = []")
    browser.script("void (CanvasRenderingContext2D.prototype.fillText = (t) => drawn.push(t))")
    browser.find("#tab-inverse").click()
    assert "gebp_kernel::operator()" in browser.script("drawn")


@pytest.mark.heavy
def test_long_caveats_stay_inside_the_picture(browser):
    named.of_text("p", "main;work 3")
    browser.open(f"--focus=main|{'W' * 300}", f"--ignore={'M' * 300}", "p", name="flame.svg")
    *lines, status = browser.script(
        "[...document.querySelectorAll('.caveat, #status')].map((text) => text.getBBox())"
        ".map((box) => [box.x + box.width, box.y, box.y + box.height])"
    )
    assert len(lines) > 1 and all(end <= 1200 and bottom <= status[1] for end, _, bottom in lines)
