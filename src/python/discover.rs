//! Lists the executables that may be Pythons, by looking where installers put them. Runs nothing.

use std::collections::HashSet;
use std::env;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// For messages.
pub const PLACES: &str = "PATH, pyenv, uv, conda, mise, asdf and the setup-python tool cache";

/// The variable that tells uv where to keep its Pythons.
pub const UV_STORE: &str = "UV_PYTHON_INSTALL_DIR";

/// Where conda's installers put it, under the home folder.
const CONDA_HOMES: [&str; 7] =
    ["miniconda3", "miniconda", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".local/share/mamba"];

/// Each executable once, those on `PATH` first.
pub fn candidates() -> Vec<PathBuf> {
    // A shim is slow, and fails unless its version is the active one, so its manager's installs are listed instead.
    let (shims, folders): (Vec<_>, Vec<_>) = search_path().into_iter().partition(|folder| folder.ends_with("shims"));
    let on_path = folders.iter().flat_map(|folder| entries(folder, is_python_name));
    let installed = prefixes(&shims).into_iter().filter_map(|prefix| {
        ["python3", "python", "pypy3"].iter().map(|name| prefix.join("bin").join(name)).find(|path| is_executable(path))
    });
    let mut seen = HashSet::new();
    let found = on_path.filter(|path| is_executable(path)).chain(installed);
    found.filter(|path| !is_unfinished(path) && seen.insert(identity(path))).collect()
}

/// Whether failmap is still installing this Python. An installer may register its folder before it is complete.
fn is_unfinished(executable: &Path) -> bool {
    let spellings = [Some(executable.to_owned()), executable.canonicalize().ok()];
    spellings.iter().flatten().filter_map(|path| path.ancestors().nth(2)).any(|prefix| unfinished_mark(prefix).exists())
}

/// The program of this name on `PATH`, or else the one that the variable names.
pub fn program(name: &str, named_by: Option<&str>) -> Option<PathBuf> {
    let named = named_by.and_then(variable).filter(|path| path.is_absolute());
    search_path().iter().map(|folder| folder.join(name)).chain(named).find(|path| is_executable(path))
}

/// A relative entry is left out: it would run whatever has the right name among downloaded files.
fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute()).collect()
}

/// Where `--install-missing` puts the Pythons that come from conda-forge.
pub fn own_store() -> Option<PathBuf> {
    data("failmap/pythons").filter(|store| store.is_absolute())
}

/// The file that stands beside an installation in [`own_store`] until it is whole.
pub fn unfinished_mark(prefix: &Path) -> PathBuf {
    prefix.with_added_extension("unfinished")
}

/// What two paths share if they start the same Python with the same packages.
pub fn identity(executable: &Path) -> PathBuf {
    let environment = executable.ancestors().nth(2).filter(|root| root.join("pyvenv.cfg").is_file());
    let path = environment.unwrap_or(executable);
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The folders that may hold a `bin/python3`.
fn prefixes(shims: &[PathBuf]) -> Vec<PathBuf> {
    let managers = [
        variable("PYENV_ROOT").or_else(|| home(".pyenv")),
        variable("MISE_DATA_DIR").or_else(|| data("mise")),
        variable("ASDF_DATA_DIR").or_else(|| home(".asdf")),
    ];
    let managers = managers.into_iter().flatten().chain(shims.iter().filter_map(|shims| Some(shims.parent()?.into())));
    let mut stores: Vec<PathBuf> =
        managers.flat_map(|root| [root.join("versions"), root.join("installs/python")]).collect();
    stores.extend(variable(UV_STORE).or_else(|| data("uv/python")));
    for cache in ["RUNNER_TOOL_CACHE", "AGENT_TOOLSDIRECTORY"].into_iter().filter_map(variable) {
        // The layout is Python/VERSION/ARCHITECTURE.
        stores.extend(["Python", "PyPy"].iter().flat_map(|name| subfolders(&cache.join(name))));
    }

    let mut conda: Vec<PathBuf> =
        ["CONDA_PREFIX", "CONDA_ROOT", "MAMBA_ROOT_PREFIX"].into_iter().filter_map(variable).collect();
    conda.extend(variable("CONDA_EXE").and_then(|conda| Some(conda.ancestors().nth(2)?.into())));
    conda.extend(CONDA_HOMES.into_iter().chain([".conda"]).filter_map(home));
    conda.push("/opt/conda".into());
    stores.extend(conda.iter().map(|root| root.join("envs")));
    for list in ["CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"].into_iter().filter_map(variable) {
        stores.extend(env::split_paths(&list));
    }
    let registered = home(".conda/environments.txt").and_then(|list| fs::read_to_string(list).ok());
    conda.extend(registered.unwrap_or_default().lines().map(PathBuf::from).filter(|prefix| prefix.is_absolute()));

    let own = own_store().into_iter().flat_map(|store| subfolders(&store));
    stores.iter().flat_map(|store| subfolders(store)).chain(conda).chain(own).collect()
}

fn home(rest: &str) -> Option<PathBuf> {
    Some(variable("HOME")?.join(rest))
}

fn data(rest: &str) -> Option<PathBuf> {
    Some(variable("XDG_DATA_HOME").or_else(|| home(".local/share"))?.join(rest))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    entries(folder, |name| !name.starts_with('.'))
}

/// Sorted, so that every run finds them in one order. A folder that cannot be listed has none.
pub fn entries(folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let listed = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> =
        listed.filter(|entry| entry.file_name().to_str().is_some_and(&wanted)).map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// `python`, `python3`, `python3.13`, the free-threaded `python3.13t`, and the same for `pypy`.
fn is_python_name(name: &str) -> bool {
    let Some(version) = name.strip_prefix("python").or_else(|| name.strip_prefix("pypy")) else { return false };
    let minor = version.strip_prefix("3.").map(|minor| minor.strip_suffix('t').unwrap_or(minor));
    matches!(version, "" | "3") || minor.is_some_and(|minor| minor.parse::<u8>().is_ok())
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
