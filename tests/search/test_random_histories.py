"""Random histories of a search, against a plain dictionary of who said what about which case."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from claims import scored
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import pu_keras as pu

PEOPLE = st.sampled_from(["Ann", "Bo", "Cy"])
WORDS = st.sampled_from(["yes", "no", "skipped", "pending"])
SEEDS = st.integers(0, 2**16)


class Histories(RuleBasedStateMachine):
    """Each case has a `secret` in its cells, so an output shows which case it is really about."""

    def __init__(self):
        super().__init__()
        self.place = Path(tempfile.mkdtemp())
        self.cases, self.keys, self.votes, self.decisions, self.sheets = {}, {}, {}, {}, []
        self.moves = 0
        first = self.new_cases(60, np.random.default_rng(0), labeled=12)
        self.write(first)
        data = pu.PUData.from_table(self.place / "month.csv", label="known", id="id")
        self.folder = scored(data, np.arange(60.0)[::-1], self.place / "model")

    def teardown(self):
        shutil.rmtree(self.place)

    def new_cases(self, count, random, labeled=0):
        names = [f"C{len(self.cases) + i}" for i in range(count)]
        for i, name in enumerate(names):
            cells = {"secret": f"secret-{name}", "amount": str(random.integers(10**6))}
            self.cases[name] = {"id": name, **cells, "known": int(i < labeled)}
            self.keys[name], self.votes[name] = len(self.keys), {}
        return names

    def write(self, names):
        """Every export has the same name."""
        pl.DataFrame([self.cases[name] for name in names]).write_csv(self.place / "month.csv")

    def search(self, person="Ann"):
        return pu.Search(self.folder, reviewer=person, second_share=0.5)

    def outcome(self, name):
        said = {word for word in self.votes[name].values() if word in ("yes", "no")}
        by_votes = "conflict" if len(said) == 2 else next(iter(said), "open")
        return self.decisions.get(name) or ("yes" if self.cases[name]["known"] else by_votes)

    def unlabeled(self, number):
        names = [name for name, case in self.cases.items() if not case["known"]]
        return names[number % len(names)]

    @rule(seed=SEEDS, new=st.integers(0, 5), newer=st.integers(1, 20), relabel=st.booleans())
    def a_month_comes(self, seed, new, newer, relabel):
        random = np.random.default_rng(seed)
        changed = random.choice([*self.cases], newer, replace=False).tolist()
        for name in changed:
            self.cases[name]["amount"] = str(int(self.cases[name]["amount"]) + 1)
        if relabel and sum(case["known"] for case in self.cases.values()) > 4:
            self.cases[changed[0]]["known"] ^= 1
        fresh = self.new_cases(new, random)
        self.write([*changed[: newer // 2], *fresh, *changed[newer // 2 :]])
        self.search().update(data=self.place / "month.csv", train=False, verbose=False)

    @rule(
        person=PEOPLE,
        words=st.lists(WORDS, min_size=1, max_size=6),
        by=st.sampled_from(["row", "id"]),
    )
    def somebody_answers_the_next_rows(self, person, words, by):
        search = self.search(person)
        rows = search.next(len(words))
        for row, word in zip(rows.iter_rows(named=True), words, strict=False):
            case = self.cases[row["id"]]
            assert (row["row"], row["secret"], row["amount"]) == (
                self.keys[row["id"]],
                case["secret"],
                case["amount"],
            )
            assert not case["known"] and row["id"] not in self.decisions
            self.votes[row["id"]][person] = word
        if len(rows):
            search.record(rows.select(by, verdict=pl.Series(words[: len(rows)])))

    @rule(person=PEOPLE, number=SEEDS, word=WORDS | st.just("withdrawn"))
    def somebody_corrects_or_picks_a_row(self, person, number, word):
        answered = [
            name for name in self.cases if self.votes[name] and not self.cases[name]["known"]
        ]
        name = (
            answered[number % len(answered)] if answered and number % 3 else self.unlabeled(number)
        )
        self.search(person.upper()).record(
            pl.DataFrame({"row": [self.keys[name]], "verdict": word})
        )
        self.votes[name][person] = word

    @rule(number=SEEDS, word=st.sampled_from(["yes", "no", "withdrawn"]))
    def somebody_decides(self, number, word):
        name = [*self.cases][number % len(self.cases)]
        self.search("Boss").decide(pl.DataFrame({"id": [name], "verdict": word}))
        self.decisions[name] = word
        if word == "withdrawn":
            del self.decisions[name]

    @precondition(lambda self: sum(self.outcome(name) == "open" for name in self.cases) >= 10)
    @rule(seed=SEEDS)
    def a_sheet_goes_out(self, seed):
        path = self.place / f"sheet-{seed}-{len(self.sheets)}-{self.moves}.csv"
        sheet = pl.read_csv(pu.review(self.folder, path, count=10, seed=seed), infer_schema=False)
        assert all(self.outcome(name) == "open" for name in sheet["id"])
        if not any(sheet.equals(other) for other, _ in self.sheets):
            self.sheets.append((sheet, {}))

    @precondition(lambda self: self.sheets)
    @rule(number=SEEDS, person=PEOPLE, seed=SEEDS)
    def a_sheet_comes_back_sorted_and_perhaps_again(self, number, person, seed):
        sheet, filled = self.sheets[number % len(self.sheets)]
        if person not in filled:
            filled[person] = np.random.default_rng(seed).choice(["yes", "no"], len(sheet))
            for name, word in zip(sheet["id"], filled[person], strict=True):
                self.votes[name][person] = word
        back = sheet.with_columns(verdict=filled[person], reviewer=pl.lit(person)).sort("amount")
        back.write_csv(self.place / "back.csv", separator=";")
        self.search().update(self.place / "back.csv", train=False, verbose=False)

    @rule(zipped=st.booleans())
    def the_folder_moves(self, zipped):
        self.moves += 1
        new = self.place / f"elsewhere {self.moves}"
        if zipped:
            shutil.unpack_archive(shutil.make_archive(self.place / "sent", "zip", self.folder), new)
            shutil.rmtree(self.folder)
        self.folder = new if zipped else self.folder.rename(new)

    @rule(seed=SEEDS)
    def the_source_is_sorted_or_deleted(self, seed):
        self.write(np.random.default_rng(seed).permutation([*self.cases]))
        if seed % 2:
            (self.place / "month.csv").unlink()

    @invariant()
    def the_outputs_say_what_the_dictionary_says(self):
        search = self.search()
        expected = {word: set() for word in ("yes", "no", "conflict", "open")}
        for name in self.cases:
            expected[self.outcome(name)].add(name)
        for word, write in (("yes", search.write_found), ("no", search.write_excluded)):
            write(self.place / "out.csv", overwrite=True)
            rows = pl.read_csv(self.place / "out.csv", infer_schema=False).rows(named=True)
            assert sorted(row["id"] for row in rows) == sorted(expected[word])
            for row in rows:
                case = self.cases[row["id"]]
                assert (int(row["row"]), row["secret"], row["amount"]) == (
                    self.keys[row["id"]],
                    case["secret"],
                    case["amount"],
                )
        conflicts = search.conflicts().rows(named=True)
        assert {row["id"] for row in conflicts} == expected["conflict"]
        for row in conflicts:
            said = {name.title(): word for name, word in [*row.items()][2:] if word}
            assert said == {
                who: w for who, w in self.votes[row["id"]].items() if w in ("yes", "no")
            }

    @rule()
    def the_status_counts_them(self):
        status, outcomes = self.search().status(), [*map(self.outcome, self.cases)]
        counts = [outcomes.count(word) for word in ("yes", "open", "conflict")]
        assert [status[key] for key in ("found", "open", "conflicts")] == counts
        assert status["more_to_review"] <= status["open"] >= status["hidden"]["high"]


TestHistories = Histories.TestCase
TestHistories.settings = settings(
    settings.default, max_examples=8, stateful_step_count=25, phases=["generate"]
)
