"""What the page shows of a fleet, kept in bounded memory. Sorting and unpacking wait until somebody looks."""

import heapq
from collections import Counter, deque
from itertools import islice

import numpy as np

from ..models.monitor.messages import Alert, Outputs
from ..models.profile import Profile
from .rows import STATUSES, Json, RowCodec
from .thinning import worst_rows
from .track import Incident, Track

LIVE = ""  # the run that live stacks are in
FEWEST_ROWS = 4
WATCHED_STACKS = 16  # the latest to be looked at or to open an incident keep their full history
RESOLVED_KEPT = 1000
INCIDENTS_LISTED = 200


class FleetView:
    """Give it every `Outputs`; `page_app` shows it. Call it from the event loop's thread.

    The stacks share `history_bytes` equally, each up to `most_rows` diagnoses.
    """

    def __init__(
        self, profile: Profile, *, history_bytes: int = 16 << 20, most_rows: int = 720, whole: bool = False
    ) -> None:
        self.profile = profile
        self.runs: dict[str, dict[str, Track]] = {LIVE: {}}
        self.rejected = 0
        self.last_rejection = ""
        self.rows_each = most_rows
        self._codec = RowCodec(profile)
        self._history_rows = history_bytes // self._codec.dtype.itemsize
        self._most_rows = most_rows
        self._whole = whole
        self._watched: deque[Track] = deque(maxlen=WATCHED_STACKS)
        self._resolved: deque[tuple[Track, Incident]] = deque()

    def update(self, outputs: Outputs) -> None:
        """Also takes the `opened` alerts of restored incidents; an alert seen before changes nothing."""
        opening = {(alert.replay, alert.stack, alert.time): b"" for alert in outputs.alerts}
        pack, live, row_bytes = self._codec.pack, self.runs[LIVE], self._codec.dtype.itemsize
        for diagnosis in outputs.diagnoses:
            track = None if diagnosis.replay else live.get(diagnosis.stack)
            track = track or self._track(diagnosis.stack, diagnosis.replay or LIVE)
            if diagnosis.status != track.status:
                track.note_change(diagnosis)
            track.label, track.sensors = diagnosis.label, diagnosis.sensors
            track.rows += (row := pack(diagnosis))
            if opening and (moment := (diagnosis.replay, diagnosis.stack, diagnosis.time)) in opening:
                opening[moment] = row
            if len(track.rows) > self.rows_each * row_bytes and not track.whole:
                self._shorten(track)
        for alert in outputs.alerts:
            self._apply(alert, opening[alert.replay, alert.stack, alert.time])
        if self._whole or len(self.runs) > 1:  # after the alerts, to keep their surroundings in full
            for run, name in {(each.replay or LIVE, each.stack) for each in outputs.diagnoses}:
                self._shorten(self.runs[run][name])
        if outputs.rejections:
            self.rejected += len(outputs.rejections)
            self.last_rejection = outputs.rejections[-1].reason

    def forget(self, stack: str, replay: str | None = None) -> None:
        """The stack is retired, or has moved to another worker."""
        self.runs.get(replay or LIVE, {}).pop(stack, None)
        if replay and not self.runs.get(replay, True):
            del self.runs[replay]

    def overview(self, run: str = LIVE, *, search: str = "", status: str = "", limit: int = 50) -> Json:
        """The counts, the worst `limit` stacks that match, and the most urgent incidents."""
        tracks = self.runs.get(run, {}).values()
        counts = Counter(track.status or "no_data" for track in tracks)
        search = search.lower()
        matching = [
            track
            for track in tracks
            if search in track.name.lower() and status in ("", track.status or "no_data")
        ]
        troubled = [track for track in tracks if track.incidents]
        incidents = [incident for track in troubled for incident in track.incidents]
        urgent = heapq.nsmallest(INCIDENTS_LISTED, incidents, key=lambda incident: incident.urgency)
        return {
            "run": run,
            "whole": self._whole or run != LIVE,
            "runs": {name: len(stacks) for name, stacks in islice(reversed(self.runs.items()), 200)},
            "counts": {status: counts[status] for status in reversed(STATUSES)},
            "matching": len(matching),
            "stacks": [each.to_json(self._codec) for each in heapq.nsmallest(limit, matching, Track.urgency)],
            "needing_attention": sum(bool(track.open_incidents) for track in troubled),
            "incident_count": len(incidents),
            "open_count": sum(not incident.resolved for incident in incidents),
            "incidents": [incident.to_json() for incident in urgent],
            "rejected": {"count": self.rejected, "last": self.last_rejection},
        }

    def detail(self, stack: str, run: str = LIVE, *, after_ms: int | None = None) -> Json | None:
        """One stack with its incidents and its history, or the part of that after a time."""
        if (track := self.runs.get(run, {}).get(stack)) is None:
            return None
        self._watch(track)
        rows = self._codec.read(track.rows)
        rows = rows[np.argsort(rows["time"], kind="stable")]
        urgent = sorted(track.incidents, key=lambda incident: incident.urgency)[:INCIDENTS_LISTED]
        return {
            **track.to_json(self._codec),
            "kept": len(rows),
            "history": self._codec.to_json(rows if after_ms is None else rows[rows["time"] > after_ms]),
            "oldest": int(rows["time"][0]) if len(rows) else None,
            "incidents": [incident.to_json() for incident in urgent],
            "openings": self._codec.to_json(self._codec.read(b"".join(each.row for each in urgent))),
        }

    def _track(self, stack: str, run: str) -> Track:
        tracks = self.runs.setdefault(run, {})
        if stack not in tracks:
            tracks[stack] = Track(stack, whole=self._whole or run != LIVE)
            self._share_history()
        return tracks[stack]

    def _share_history(self) -> None:
        """Shares shrink in steps, so that a growing fleet is seldom walked."""
        stacks = sum(map(len, self.runs.values()))
        if stacks * self.rows_each > self._history_rows and self.rows_each > FEWEST_ROWS:
            self.rows_each = max(self._history_rows // stacks * 4 // 5, FEWEST_ROWS)
            for tracks in self.runs.values():
                for track in tracks.values():
                    self._shorten(track)

    def _shorten(self, track: Track) -> None:
        most = self._most_rows if track in self._watched else self.rows_each
        row_bytes = self._codec.dtype.itemsize
        if len(track.rows) <= most * row_bytes:
            return
        keep = max(most * 3 // 4, FEWEST_ROWS - 1)
        if track.whole:
            track.rows = bytearray(worst_rows(self._codec.read(track.rows), keep, track.moments).tobytes())
        else:
            track.rows = track.rows[-keep * row_bytes :]

    def _watch(self, track: Track) -> None:
        if track in self._watched:
            self._watched.remove(track)
        displaced = self._watched[0] if len(self._watched) == WATCHED_STACKS else None
        self._watched.append(track)
        if displaced:
            self._shorten(displaced)

    def _apply(self, alert: Alert, row: bytes) -> None:
        track = self._track(alert.stack, alert.replay or LIVE)
        incident = next((each for each in track.incidents if each.opened.incident == alert.incident), None)
        if incident is None:
            track.incidents.append(incident := Incident(alert, row if alert.event == "opened" else b""))
            self._watch(track)
        if alert.event == "resolved" and not incident.resolved:
            incident.resolved = alert
            self._resolved.append((track, incident))
            if len(self._resolved) > RESOLVED_KEPT:
                oldest_track, oldest = self._resolved.popleft()
                oldest_track.incidents.remove(oldest)
