"""All that a DAG is built from. Reading it takes no network, warehouse or dbt."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from beam_ingest.errors import UsageError
from weir.dags.scopes import DagScope, divide
from weir.project.declarations import SHARED, Declarations, Source, read_declarations
from weir.project.layout import dbt_command, target_folder
from weir.project.manifest import Manifest, read_manifest
from weir.project.pipeline import Pipeline
from weir.project.settings import Settings
from weir.project.yaml_files import model_folders

_SHARED_SOURCE = Source(SHARED, "What descends from several sources, or from none.", Pipeline(), ())


@dataclass(frozen=True)
class DagContents:
    """What one DAG has tasks for."""

    source: Source
    scope: DagScope
    # What is wrong with the source's declaration.
    problems: list[str]
    # The source sets a limit on a table's age.
    has_freshness: bool = False
    # By the id of each mart with an export: the zone of the `{date}` in its path.
    timezones: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class DagInputs:
    """Each part is read when it is first needed, which in most tasks is never."""

    settings: Settings

    @property
    def _manifest_file(self) -> Path:
        root = self.settings.root
        if not (path := target_folder(root) / "manifest.json").is_file():
            raise UsageError(f"There is no {path}. Run `{dbt_command(root)} parse` in {root}.")
        return path

    def files(self) -> list[Path]:
        """All those that `contents` depends on."""
        root = self.settings.root
        declaring = (file for folder in model_folders(root) for file in folder.rglob("*.y*ml"))
        return [self._manifest_file, root / "dbt_project.yml", *declaring]

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(self._manifest_file)

    @cached_property
    def declarations(self) -> Declarations:
        return read_declarations(self.settings.root)

    @cached_property
    def problems(self) -> dict[str, list[str]]:
        """What is wrong with a source's declaration, by its name."""
        problems: dict[str, list[str]] = {}
        nodes = self.manifest.nodes.values()
        for place, texts in self.declarations.problems.items():
            # Only the manifest still knows the sources of a file that does not parse.
            names = {n.table[0] for n in nodes if n.table and n.file == place}
            for name in names or ["".join(c if c.isalnum() else "_" for c in Path(place).stem)]:
                problems.setdefault(name, []).extend(texts)
        return problems

    @cached_property
    def sources(self) -> dict[str, Source]:
        """Every source, also one that is invalid or that something else loads."""
        names = {n.table[0] for n in self.manifest.nodes.values() if n.table} | self.problems.keys()
        sources = {name: Source(name, "", Pipeline(), ()) for name in sorted(names - {SHARED})}
        # Only dbt knows what a name with Jinja in it comes to.
        sources |= {
            name: source
            for name, source in self.declarations.loaded_elsewhere.items()
            if "{" not in name and name != SHARED
        }
        return sources | self.declarations.sources

    @cached_property
    def contents(self) -> dict[str, DagContents]:
        """By DAG id."""
        manifest, sources = self.manifest, list(self.sources.values())
        if SHARED in (scopes := divide(manifest)) or SHARED in self.problems:
            sources.append(_SHARED_SOURCE)
        limited = {n.table[0] for n in manifest.nodes.values() if n.table and n.has_freshness}
        return {
            source.name: DagContents(
                source,
                scopes[source.name],
                self.problems.get(source.name, []),
                source.name in limited,
                {
                    mart.id: self.declarations.timezone_of(manifest.sources_of(mart))
                    for mart in scopes[source.name].marts
                    if mart.export
                },
            )
            for source in sources
        }
