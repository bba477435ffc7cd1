"""Search over messages and memories, on a real store."""

import asyncio
import json
import os
import time
from contextlib import closing
from datetime import UTC, date, datetime

import pytest
from aiohttp import web

from bench.recall import load
from orchestrator.memory.index import Index
from orchestrator.memory.terms import period, terms
from orchestrator.models import embedding
from orchestrator.models.embedding import KEY, OPENAI, Embedder, EmbeddingSettings
from orchestrator.models.messages import Advice, Result, Said, Text
from orchestrator.store.log import Scope
from orchestrator.store.outbox import Route
from orchestrator.store.store import Store
from orchestrator.turns.erasure import Eraser
from orchestrator.turns.history import History
from orchestrator.turns.table import TurnTable
from tests.sim.web import WebSim

REAL = os.environ.get("SAYSO_TEST_EMBEDDINGS")


class Past:
    """Writes history and memories, and searches them."""

    def __init__(self, store):
        self.store, self.db, self.index = store, store.db, Index(store)

    def turn(self, text, *replies, within=None, role="default", source="", parent=None):
        turns, history = TurnTable(self.db), History(self.store)
        with self.db.transaction():
            conversation = within.conversation if within else turns.bare_conversation()
            scope = Scope(conversation, turns.next_id(), role)
            turns.add(scope, 0, Route("terminal", "chat"), parent=parent)
            said = Said(text=f"{text}\n\n[Sayso: sent Mon 2024-01-01 10:00 UTC]")
            history.remember("said", scope, said, "passed on" if source else "operator", source)
            for reply in replies:
                if isinstance(reply, Result):
                    history.remember("result", scope, reply, "tool", "a web page")
                else:
                    history.remember("answered", scope, Advice(parts=[Text(text=reply)]), "model")
        return scope

    def keep(self, topic, content, *, expires=None, source=""):
        with self.db.transaction():
            number = self.store.log.append("memory.kept", Scope(), content)
            change = "INSERT INTO memories VALUES (?, ?, ?, '', 1, 0, ?, NULL, ?, NULL, NULL)"
            self.db.change(change, number, topic, content, expires, source)
        return number

    def change(self, sql, *values):
        with self.db.transaction():
            self.db.change(sql, *values)

    def erase(self, scope):
        with self.db.transaction():
            Eraser(self.store).turns([scope.turn], Scope())

    async def said(self, query, roles=None, limit=10, **more):
        return [line.text for line in await self.index.said(query, roles, limit, **more)]

    async def kept(self, query, prefix="default/", **more):
        return [number for number, _ in await self.index.kept(query, prefix, 5, **more)]

    @property
    def vectors(self):
        return self.db.value("SELECT count(*) FROM recall_vectors")

    @property
    def everything(self):
        tables = self.db.rows("SELECT name FROM pragma_table_list WHERE type != 'virtual'")
        values = (
            v for (name,) in tables for row in self.db.rows(f"SELECT * FROM {name}") for v in row
        )
        return b" ".join(v if isinstance(v, bytes) else str(v).encode() for v in values).lower()


@pytest.fixture
def past(tmp_path):
    with closing(Store.open(tmp_path, str)) as store:
        yield Past(store)


class Endpoint:
    """Its vectors know two subjects. It answers only while `open` is set."""

    SUBJECTS = (("dog", "puppy"), ("car", "vehicle"))

    def __init__(self, sim):
        self.sim, self.texts, self.answer = sim, [], None
        self.asked, self.open = asyncio.Event(), asyncio.Event()
        self.open.set()
        sim.pages[f"{sim.url}/v1/embeddings"] = self._embed

    def serve(self, past, *spend, model="one", **secrets):
        settings = EmbeddingSettings(base_url=f"{self.sim.url}/v1", model=model)
        past.index = Index(past.store, embedder := Embedder(settings, secrets, *spend))
        return embedder

    async def _embed(self, request):
        texts = json.loads(self.sim.visits[-1].body)["input"]
        self.texts += texts
        self.asked.set()
        await self.open.wait()
        about = [[any(w in text for w in words) for words in self.SUBJECTS] for text in texts]
        data = [
            {"index": n, "embedding": [*map(float, a), 1 - any(a)]} for n, a in enumerate(about)
        ]
        return web.json_response({"data": data[::-1]}) if self.answer is None else self.answer


@pytest.fixture
async def endpoint():
    async with WebSim() as sim:
        yield Endpoint(sim)


async def test_only_what_was_said_is_found_with_the_source_that_it_may_carry(past):
    result = Result(call_id="1", name="web_fetch", text="Otters, says the page")
    scope = past.turn("Do otters swim?", "Otters do.", result, "Otters swim, it says.")
    past.turn("Otters, forwarded", source="a forwarded message")
    past.turn("Otters, as a task", "Otters, from a sub-agent", parent=1)

    lines = await past.index.said("otter", None, 10)

    assert {(line.speaker, line.text, line.source) for line in lines} == {
        ("operator", "Do otters swim?", ""),
        ("assistant", "Otters do.", ""),
        ("assistant", "Otters swim, it says.", "a web page"),
        ("passed on", "Otters, forwarded", "a forwarded message"),
    }
    assert (scope.conversation, scope.turn) in {(line.conversation, line.turn) for line in lines}
    assert await past.said("Sayso sent UTC") == []


async def test_an_answer_is_found_by_the_words_of_its_question(past):
    past.turn("Where did we buy the sofa?", "At Habitat.")
    past.turn("Something else")

    assert set(await past.said("bought sofas")) == {"Where did we buy the sofa?", "At Habitat."}


async def test_a_branch_repeats_nothing_and_outlives_its_stem(past):
    stem = past.turn("The gate code is 4711")
    await past.index.catch_up()
    past.change("INSERT INTO entries SELECT 9, event, origin, source, 0, NULL FROM entries")
    assert len(await past.said("gate")) == 1

    with past.db.transaction():
        Eraser(past.store).conversation(stem.conversation, Scope())

    assert [line.conversation for line in await past.index.said("gate", None, 5)] == [9]


async def test_a_small_role_finds_its_own_and_nothing_else(past):
    own = past.turn("A long note, in which the budget comes up once", role='mail "clerk"')
    past.turn("A neighbour of another role", within=own)
    load(past.store, [(time.time(), False, "budget")] * 5100)

    assert len(await past.said("budget", ['mail "clerk"'])) == 1
    assert set(await past.said("budget note", ["default"])) == {"budget"}
    assert await past.said("budget", ["mail"]) == await past.said("budget", []) == []


async def test_an_old_message_is_found_by_two_common_words_together(past):
    past.turn("The budget meeting")
    load(
        past.store,
        [(time.time(), False, word) for word in ["budget"] * 2600 + ["x"] * 5 + ["meeting"] * 2600],
    )

    assert "The budget meeting" in await past.said("budget meeting")


async def test_a_veiled_or_current_turn_is_not_even_a_neighbour(past):
    first = past.turn("Tea is good")
    veiled, current = past.turn("Tea, secretly", within=first), past.turn("Tea?", within=first)
    past.change("INSERT INTO veiled VALUES (?, 1)", veiled.turn)

    assert await past.said("tea", but_turn=current.turn) == ["Tea is good"]
    assert await past.said("secretly") == []


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("我的猫叫小白", "猫"),
        ("下周我要去北京出差", "什么时候去北京？"),
        ("東京でラーメンを食べた", "ﾗｰﾒﾝ"),
        ("ねこがすき", "ね"),
        ("내일 서울에서 만나요", "서울"),
        ("ฉันชอบกินข้าวผัด", "ข้าวผัด"),
        ("मुझे किताब पसंद है", "किताब"),
        ("Un CAFÉ à Łódź", "lodz"),
        ("Die Straße", "STRASSE"),
        ("Ёлка в Москве", "елка"),
        ("هذا كِتَاب", "كتاب"),
        ("我用iPhone拍照", "iphone"),
    ],
)
async def test_any_script_is_searched(past, text, query):
    past.turn(text)
    past.turn("Unrelated 天气 कितना")

    assert await past.said(query) == [text]


def test_terms_are_folded_content_words():
    assert terms("She didn’t like Zoë's dogs, and went") == ["like", "zoe", "dog", "go"]
    assert terms("हिन्दी किताब") == ["हिन्दी", "किताब"]


@pytest.mark.parametrize(
    "query",
    ['tea" OR', "NEAR(tea", "terms: tea*", "-tea ^", "tea\0\ud800", "tea 2023-13-45 31 February"],
)
async def test_a_query_is_only_ever_text(past, query):
    past.turn("Tea \0 time")
    number = past.keep("default/drink", "Tea")

    assert await past.said(query) == ["Tea \0 time"]
    assert await past.kept(query) == [number]
    assert await past.said('"*') == await past.kept("") == []


@pytest.mark.parametrize(
    ("query", "first", "after"),
    [
        ("in May 2023", "2023-05-01", "2023-06-01"),
        ("2023-05-08", "2023-05-08", "2023-05-09"),
        ("on 8th May, 2023", "2023-05-08", "2023-05-09"),
        ("Dec 31, 2023", "2023-12-31", "2024-01-01"),
        ("2023年5月8日", "2023-05-08", "2023-05-09"),
        ("in December", "2023-12-01", "2024-01-01"),
        ("back in 2022.", "2022-01-01", "2023-01-01"),
        ("yesterday", "2024-03-05", "2024-03-06"),
        ("我昨天说了什么", "2024-03-05", "2024-03-06"),
        ("last week", "2024-02-26", "2024-03-04"),
        ("two months ago", "2024-01-01", "2024-02-01"),
        ("last Friday", "2024-03-01", "2024-03-02"),
    ],
)
def test_a_query_names_a_time(query, first, after):
    spans = period(query, datetime(2024, 3, 6, tzinfo=UTC))
    days = [tuple(datetime.fromtimestamp(t, UTC).date() for t in span) for span in spans]
    assert (date.fromisoformat(first), date.fromisoformat(after)) in days


async def test_a_date_favours_and_finds_the_messages_of_its_time(past):
    months = {3: "Lunch was soup", 5: "Lunch was rice", 8: "Lunch was fish"}
    load(past.store, [(datetime(2023, m, 8, 12).timestamp(), True, t) for m, t in months.items()])

    assert (await past.said("lunch in May 2023"))[0] == "Lunch was rice"
    assert await past.said("What did I say on 2023-03-08?") == ["Lunch was soup"]
    assert await past.said("May I?") == []


async def test_only_live_memories_under_the_prefix_are_found(past):
    live, ended = past.keep("default/tea", "Green"), past.keep("default/old", "Black tea")
    past.keep("default/expired", "White tea", expires=1)
    past.keep("defaults/tea", "Another role's")
    past.change("UPDATE memories SET ended = 1 WHERE id = ?", ended)
    assert await past.kept("tea") == [live]
    assert await past.kept("default") == await past.kept("tea", "d%") == []

    past.change("UPDATE memories SET ended = NULL")
    assert await past.kept("tea") == [live, ended]


async def test_unasked_recall_takes_only_trusted_memories_that_plainly_bear(past):
    assert await past.kept("peanuts", sure=True) == []
    allergy = past.keep("default/allergy", "Is allergic to peanuts, and likes to say hi and thanks")
    assert await past.kept("Find me a recipe with peanuts", sure=True) == [allergy]
    cat = past.keep("default/pet", "猫的名字是小白")
    past.keep("default/read", "Peanuts are fine", source="a web page")
    await past.index.catch_up()
    changes = past.db.sqlite.total_changes()

    assert await past.kept("Are peanuts OK?", sure=True) == [allergy]
    assert await past.kept("我的猫叫什么名字", sure=True) == [cat]
    assert await past.kept("la " * 33_000 + "peanuts?", sure=True) == [allergy]
    aside = "Write an essay on Schulz, whose comic strip Peanuts shaped American newspaper humour"
    for text in ("hi", "Thanks!", "I'd like that", "你好", aside):
        assert await past.kept(text, sure=True) == []
    assert past.db.sqlite.total_changes() == changes


async def test_the_turns_that_state_a_fact_are_found(past):
    told = past.turn("By the way, my sister Ana lives in Lisbon", "Noted.")
    past.turn("How warm is Lisbon?")

    assert await past.index.turns_holding("The operator's sister lives in Lisbon") == {told.turn}
    assert await past.index.turns_holding("") == set()


async def test_erased_words_are_in_no_table(past, endpoint):
    endpoint.serve(past)
    first = past.turn("Before")
    secret = past.turn("The word is xylophonz 暗号", "Got xylophonz", within=first)
    past.turn("After", within=first)
    number = past.keep("default/qwertz", "It is xylophonz")
    await past.index.catch_up()
    assert past.vectors == 5

    past.erase(secret)
    past.change("DELETE FROM contents WHERE event = ?", number)

    for trace in ("ylophonz", "wertz", "暗", "号"):
        assert trace.encode() not in past.everything
    assert past.vectors == 2
    assert set(await past.said("after Before")) == {"Before", "After"}
    past.db.check()


async def test_an_erased_word_does_not_stay_as_the_mark_of_a_page(past):
    load(
        past.store,
        [(time.time(), True, " ".join(f"pin{n}x{m}" for m in range(999))) for n in (1, 2)],
    )
    await past.index.catch_up()

    past.change("DELETE FROM contents WHERE event = (SELECT min(event) FROM entries)")

    assert b"pin1" not in past.everything and b"pin2" in past.everything


async def test_what_is_erased_while_it_is_embedded_leaves_no_vector(past, endpoint):
    endpoint.serve(past)
    secret = past.turn("My dog")
    endpoint.open.clear()
    search = asyncio.create_task(past.said("dog"))
    await endpoint.asked.wait()

    past.erase(secret)
    endpoint.open.set()

    assert await search == []
    assert past.vectors == 0


async def test_an_endpoint_finds_other_words_for_the_same_thing(past, endpoint):
    spent = []
    endpoint.serve(past, lambda *cost: not spent.append(cost), **{KEY: "its-key"})
    past.turn("My puppy")
    past.turn("My vehicle")
    past.turn("A puppy of another role", role="other")
    past.change("INSERT INTO veiled VALUES (?, 1)", past.turn("A forgotten puppy").turn)
    pet, _ = past.keep("default/pet", "A puppy"), past.keep("other/pet", "A puppy")

    assert await past.said("dog", ["default"]) == ["My puppy"]
    assert await past.kept("dog") == [pet]
    assert await past.kept("dog", sure=True) == []

    assert (
        [model for model, tokens in spent if tokens]
        == ["one"] * len(endpoint.sim.visits)
        == ["one"] * 2
    )
    assert endpoint.sim.visits[0].headers["Authorization"] == "Bearer its-key"
    assert "A forgotten puppy" not in endpoint.texts


async def test_a_backlog_is_left_to_catch_up_and_redone_for_another_model(past, endpoint):
    endpoint.serve(past)
    load(past.store, [(time.time(), True, f"Note {n}") for n in range(50)])
    assert await past.said("note")
    assert len(endpoint.sim.visits) == 1 and past.vectors < 10

    await past.index.catch_up()
    await past.index.catch_up()
    assert (len(endpoint.texts), past.vectors) == (51, 50)

    endpoint.serve(past, model="two")
    await past.index.catch_up()
    assert (len(endpoint.texts), past.vectors) == (101, 50)


async def test_nothing_is_sent_past_the_spending_cap(past, endpoint):
    embedder = endpoint.serve(past, lambda model, tokens: False)
    past.turn("My dog")
    await past.index.catch_up()

    assert await past.said("dog") == ["My dog"]
    assert not endpoint.sim.visits and "cap" in embedder.trouble


@pytest.mark.parametrize(
    ("status", "body", "fix"),
    [
        (401, "", KEY),
        (400, '{"error": {"message": "My dog"}}', "[embedding]"),
        (503, "", "try again"),
        (200, '{"data": [{"embedding": [NaN]}, {"embedding": [1]}]}', "[embedding]"),
        (200, '{"data": [{"embedding": [1]}]}', "[embedding]"),
        (200, "<html>", "[embedding]"),
    ],
)
async def test_words_still_answer_when_the_endpoint_fails(past, endpoint, status, body, fix):
    embedder = endpoint.serve(past, **{OPENAI.key: "for-openai"})
    past.turn("My dog")
    endpoint.answer = web.Response(status=status, text=body)

    assert await past.said("dog") == ["My dog"]
    assert fix in embedder.trouble and "dog" not in embedder.trouble
    assert "Authorization" not in endpoint.sim.visits[0].headers

    endpoint.answer = None
    await past.index.catch_up()
    assert (embedder.trouble, past.vectors) == ("", 1)


async def test_a_search_does_not_wait_for_a_slow_endpoint(past, endpoint, monkeypatch):
    monkeypatch.setattr(embedding, "HURRIED_SECONDS", 0.05)
    embedder = endpoint.serve(past)
    past.turn("My dog")
    endpoint.open.clear()

    assert await past.said("dog") == ["My dog"]
    assert "slow" in embedder.trouble


async def test_a_folder_without_a_model_is_reported(tmp_path):
    embedder = Embedder(EmbeddingSettings(local=True, model=str(tmp_path)), {})

    assert await embedder.embed(["text"]) is None
    assert "embedding" in embedder.trouble
    await embedder.close()


@pytest.mark.skipif(not REAL, reason="needs a model's name or folder in SAYSO_TEST_EMBEDDINGS")
async def test_a_real_model_finds_a_meaning(past):
    embedder = Embedder(EmbeddingSettings(local=True, model=REAL), {})
    past.index = Index(past.store, embedder)
    for text in ("We adopted a puppy", "Taxes are due soon", "The train was late " * 500):
        past.turn(text)
    diet = past.keep("default/diet", "Eats no meat")
    past.keep("default/home", "Lives in Oslo")
    await past.index.catch_up()

    assert (await past.said("Do I have a dog?"))[0] == "We adopted a puppy"
    assert (await past.kept("vegetarian"))[0] == diet
    assert embedder.trouble == ""
    await embedder.close()
