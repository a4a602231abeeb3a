"""--host and --tag: a part of a database answers as a database of that part does."""

from several_hosts import SeveralHosts


class ChosenRecordings(SeveralHosts):
    def setUp(self):
        super().setUp()
        self.make("all.db", "web0.reel", "web1.reel", "web2.reel")

    def test_a_part_answers_as_a_database_of_its_logs(self):
        self.make("part.db", "web0.reel", "web2.reel")
        choice = ["--host", "web[02]"]
        self.assertSameRelations("all.db", "part.db", *choice)
        self.assertSameSelections("all.db", "part.db", *choice)
        for command in (["info"], ["top", "--kind", "alloc"], ["query", "by-host"], ["annotate", "fn_b"],
                        ["query", "leaks", "--phase", "steady"], ["query", "by-phase", "kind=mutex"],
                        ["query", "hot-functions"]):
            with self.subTest(command):
                part = self.stackreel(command[0], "part.db", *command[1:])
                chosen = self.stackreel(command[0], "all.db", *command[1:], *choice)
                self.assertEqual((chosen.stdout + chosen.stderr).replace("all.db (host web[02])", "part.db"),
                                 part.stdout + part.stderr)
