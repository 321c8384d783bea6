"""ballots.py serve|backup: an application on SQLite, and a backup whose upload has stalled."""
import sqlite3
import sys
import time


def record_vote(database):
    with database:
        database.execute("insert into votes values (?)", (time.time(),))


def serve(database):
    database.execute("create table votes (cast_at)")
    record_vote(database)
    print("ready", flush=True)
    while True:
        try:
            record_vote(database)
        except sqlite3.OperationalError as error:
            print("vote not recorded:", error, flush=True)
        time.sleep(0.5)


def backup(database):
    database.execute("begin")
    database.execute("select * from votes").fetchall()
    print("ready", flush=True)
    time.sleep(900)


{"serve": serve, "backup": backup}[sys.argv[1]](sqlite3.connect("/db/ballots.db"))
