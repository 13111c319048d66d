"""A cloud-init part handler that joins the operator's parts with muster's.

Templates, includes and patches have a meaning only on the node, so the joining happens here. cloud-init has no public
way to change its default merge rule, or to outlive a failed include. So this uses inner names that are the same from
0.7.9 to 26.2: walker_callback's data, the cloud-config handler's _merge_part and cloud_buf, and the sub_handlers that
came with templates. If they go, setup.sh says so, and the node fails. RHEL 7 runs this with Python 2.
"""

import inspect
import io
import logging
import os

from cloudinit import handlers, mergers, user_data, util
from cloudinit.filters import launch_index

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any  # noqa: F401

# cloud-init reads these two. It makes the cloud-config afresh at each boot.
handler_version = 3
frequency = "always"

OWN_PART = "attachment; filename=muster.yaml"
INCLUDE = "text/x-muster-include"
# The agent reads the first file, and setup.sh looks for the second.
FAILURES = "muster-failures"
JOINED = "muster-joined"

TEXT = (str, type(u""))
MAX_HOSTNAME = 64
# A list of modules replaces the image's, and muster's own parts need these.
NEEDED_MODULES = {
    "cloud_init_modules": ["set_hostname", "users_groups", "ssh"],
    "cloud_final_modules": ["scripts_user"],
}

# What cloud-init logs under this name, it has left undone.
LOG = logging.getLogger("cloudinit.handlers")


def as_list(value, separator=None):
    # type: (Any, Any) -> Any
    if isinstance(value, TEXT) and separator:
        return [item.strip() for item in value.split(separator) if item.strip()]
    if isinstance(value, list):
        return value
    return [value] if value else []


def join(old, new, path=""):
    # type: (Any, Any, str) -> Any
    """Lists add up, and of two single values the later wins. No rule of cloud-init's does both."""
    if isinstance(old, dict) and isinstance(new, dict):
        joined = dict(old)
        for key, value in new.items():
            joined[key] = join(old.get(key), value, "%s.%s" % (path, key))
        return joined
    listed = (list,) + TEXT
    if isinstance(old, listed) and isinstance(new, listed) and list in (type(old), type(new)):
        separator = "\n" if path == ".chpasswd.list" else None
        return as_list(old, separator) + as_list(new, separator)
    if not isinstance(old, (list, dict)) or new is False:
        return new
    if new is None:
        return old
    raise ValueError("%s has another form in an earlier part, so one would be lost" % path[1:])


def regular_user(user):
    # type: (Any) -> Any
    """Gives a user's keys one spelling, and makes lists of those that may be text."""
    if not isinstance(user, dict):
        return {"name": str(user).strip()}
    user = dict((key.replace("-", "_"), value) for key, value in user.items())
    for key, separator in ("groups", ","), ("sudo", "\n"), ("ssh_authorized_keys", "\n"):
        if user.get(key):
            user[key] = list(user[key]) if isinstance(user[key], dict) else as_list(user[key], separator)
    return user


def regular_users(users):
    # type: (Any) -> Any
    """Returns a list with one entry for each name, since cloud-init would keep only the first entry's keys."""
    if isinstance(users, dict):
        users = [dict(value, name=name) if isinstance(value, dict) else name
                 for name, value in users.items() if isinstance(value, dict) or util.is_true(value)]
    names, by_name = [], {}  # type: Any, Any
    for entry in as_list(users):
        for user in [entry] if isinstance(entry, dict) else util.uniq_merge(entry):
            user = regular_user(user)
            # An entry with no name is the default user's.
            name = user.get("name", "default")
            if name not in by_name:
                names.append(name)
            by_name[name] = join(by_name.get(name), user, ".users.%s" % name)
    return ["default" if by_name[name] == {"name": "default"} else by_name[name] for name in names]


def regular(config):
    # type: (Any) -> Any
    """Gives one form to the keys that cloud-init takes in several, so that they can be joined."""
    config = dict(config)
    if config.get("users") is not None:
        config["users"] = regular_users(config["users"])
    if config.get("user"):
        config["user"] = regular_user(config["user"])
    if isinstance(config.get("groups"), dict):
        config["groups"] = [{name: util.uniq_merge(members or [])} for name, members in config["groups"].items()]
    elif config.get("groups"):
        config["groups"] = as_list(config["groups"], ",")
    return config


def add_hostname(config, own):
    # type: (Any, Any) -> None
    """The operator's names win. From an FQDN, cloud-init takes the host name by itself."""
    if "hostname" not in own or config.get("fqdn"):
        return
    config.pop("fqdn", None)
    name = config["hostname"] = str(config.get("hostname") or own["hostname"])
    if "." not in name:
        # Without one, the RHEL family would take the cloud's FQDN for the host name.
        fqdn = name + own["fqdn"][len(own["hostname"]):]
        config["fqdn"] = fqdn if len(fqdn) <= MAX_HOSTNAME else name


def add_keys(config, own):
    # type: (Any, Any) -> None
    """With no sshUser the keys are the default user's, who is made only if a list of users names it."""
    keys = own.get("ssh_authorized_keys", []) + as_list(config.get("ssh_authorized_keys"))
    if keys:
        config["ssh_authorized_keys"] = keys
    if keys and "users" in config:
        config["users"] = regular_users(["default"] + as_list(config["users"]))


def add_admin(config, own, image_user):
    # type: (Any, Any, Any) -> None
    """Makes sshUser the default user. The operator can add to it, but not take its keys or its sudo."""
    admin = regular_user(own["user"])
    users = as_list(config.get("users"))
    chosen = config.get("user")
    if chosen and chosen.get("name", admin["name"]) != admin["name"]:
        # The operator's default user still gets what the image gives to one.
        chosen = dict(regular_user(image_user or {}), **chosen)
    if chosen:
        users = [chosen] + users

    joined, others = dict(admin, sudo=[], ssh_authorized_keys=[]), []
    for user in regular_users(users):
        if user != "default" and user.get("name", "default") in ("default", admin["name"]):
            joined = join(joined, user, ".user")
        elif user != "default":
            others.append(user)
    joined["name"] = admin["name"]
    # Of the rules for sudo that match, the last counts.
    joined["sudo"] = as_list(joined["sudo"]) + admin["sudo"]
    joined["ssh_authorized_keys"] = admin.get("ssh_authorized_keys", []) + as_list(joined["ssh_authorized_keys"])
    if not joined["ssh_authorized_keys"]:
        del joined["ssh_authorized_keys"]
    config["user"] = joined
    if "users" in config or others:
        config["users"] = others or ["default"]
    if "disable_root" in own:
        config["disable_root"] = own["disable_root"]


def unlist_sudo(config):
    # type: (Any) -> None
    """Older versions of cloud-init take a list of rules, but warn that it is not valid."""
    for user in [config.get("user")] + as_list(config.get("users")):
        if isinstance(user, dict) and len(as_list(user.get("sudo"))) == 1:
            user["sudo"] = as_list(user["sudo"])[0]


def module_name(entry):
    # type: (Any) -> Any
    name = entry.get("name") if isinstance(entry, dict) else as_list(entry)[0]
    return util.strip_prefix_suffix(name.strip().replace("-", "_"), prefix="cc_", suffix=".py")


def add_modules(config):
    # type: (Any) -> None
    stages = list(NEEDED_MODULES) + ["cloud_config_modules"]
    named = [module_name(entry) for stage in stages for entry in as_list(config.get(stage)) if entry]
    for stage, needed in NEEDED_MODULES.items():
        if stage in config:
            config[stage] = as_list(config[stage]) + [name for name in needed if name not in named]


class Joiner(logging.Handler):
    """Lasts for one walk over the parts, and records the failures that cloud-init would only log."""

    def __init__(self, cloud, walk):
        # type: (Any, Any) -> None
        logging.Handler.__init__(self, logging.WARNING)
        self.cloud, self.walk = cloud, walk
        self.own_types = set(walk["handlers"].registered)
        # Templates reach this object too. Vendor data has another, and keeps cloud-init's rules.
        self.configs = walk["handlers"]["text/cloud-config"]
        self.configs._merge_part = self.merge_part
        if "text/jinja2" in self.own_types:
            walk["handlers"]["text/jinja2"].sub_handlers[None] = Untyped()

    def path(self, name):
        # type: (str) -> str
        return os.path.join(self.cloud.paths.get_ipath(), name)

    def emit(self, record):
        # type: (Any) -> None
        line = u" ".join(record.getMessage().split())[:300] + u"\n"
        with io.open(self.path(FAILURES), "a+", encoding="utf-8", errors="replace") as failures:
            failures.seek(0)
            if line not in failures.readlines():
                failures.write(line)

    def merge_part(self, payload, headers):
        # type: (Any, Any) -> None
        part = util.load_yaml(payload)
        if part is None and all(line.split("#")[0].strip() in ("", "---") for line in payload.splitlines()):
            return
        if part is None:
            raise ValueError("it is not a set of keys in YAML; see /var/log/cloud-init.log")
        if headers.get("Content-Disposition") == OWN_PART:
            self.add_own(part)
            return
        header = headers.get("Merge-Type") or headers.get("X-Merge-Type") or ""
        rules = mergers.dict_extract_mergers(part) + mergers.string_extract_mergers(header)
        if rules and not any(name == "list" and "append" in options for name, options in rules):
            self.configs.cloud_buf = mergers.construct(rules).merge(self.configs.cloud_buf, part)
        else:
            self.configs.cloud_buf = regular(join(regular(self.configs.cloud_buf), regular(part)))

    def add_own(self, own):
        # type: (Any) -> None
        """muster's part comes last, so that no rule or patch can undo it."""
        try:
            config = regular(self.configs.cloud_buf)
            add_hostname(config, own)
            add_modules(config)
            if "user" in own:
                add_admin(config, own, self.cloud.distro.get_default_user())
            else:
                add_keys(config, own)
            unlist_sudo(config)
        except (AttributeError, TypeError, ValueError) as error:
            LOG.warning("The cloud-configs were dropped, as their users or modules make no sense: %s", error)
            config = own
        self.configs.cloud_buf = config
        util.write_file(self.path(JOINED), "")

    def include(self, filename, payload):
        # type: (str, Any) -> None
        """Left to cloud-init, a URL that fails takes all of the user-data with it."""
        # The reason has the URL, which may hold a secret, so only cloud-init's log gets it.
        failure = "Cannot fetch what %s includes; see /var/log/cloud-init.log" % filename
        fetcher = logging.getLogger(user_data.__name__)
        watcher = Forwarder(failure)
        fetcher.addHandler(watcher)
        try:
            message = user_data.UserDataProcessor(self.cloud.paths).process(payload)
        except Exception as error:
            fetcher.warning("Cannot include %s: %s", filename, error)
            return
        finally:
            fetcher.removeHandler(watcher)

        message = launch_index.Filter(util.safe_int(self.cloud.launch_index)).apply(message)
        for number, part in enumerate(message.get_payload()):
            if part.get_content_type() in self.own_types:
                # Scripts run in the order of their names.
                del part["Content-Disposition"]
                part.add_header("Content-Disposition", "attachment", filename="%s-%03d" % (filename, number))
        handlers.walk(message, handlers.walker_callback, self.walk)


class Untyped(object):
    """Takes a template that became no type of part. That is no failure if its conditions left nothing for this node."""

    handler_version = 2

    def handle_part(self, cloud, content_type, filename, payload, frequency):
        # type: (Any, str, str, Any, Any) -> None
        if payload.strip():
            LOG.warning("The template %s did not become a cloud-config or a script", filename)


class Forwarder(logging.Handler):
    """Logs one failure in place of each warning. Some distributions have a failed include warn, and not raise."""

    def __init__(self, failure):
        # type: (str) -> None
        logging.Handler.__init__(self, logging.WARNING)
        self.failure = failure

    def emit(self, record):
        # type: (Any) -> None
        LOG.warning(self.failure)


joiner = None  # type: Any


def list_types():
    # type: () -> Any
    return [INCLUDE]


def handle_part(cloud, content_type, filename, payload, frequency, headers):
    # type: (Any, str, Any, Any, Any, Any) -> None
    global joiner
    if content_type == handlers.CONTENT_START:
        callers = [caller[0] for caller in inspect.stack(0) if caller[3] == "walker_callback"]
        joiner = Joiner(cloud, callers[0].f_locals["data"])
        LOG.addHandler(joiner)
    elif content_type == handlers.CONTENT_END:
        LOG.removeHandler(joiner)
    else:
        joiner.include(filename, payload)
