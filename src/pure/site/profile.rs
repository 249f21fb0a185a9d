//! What each site generator does with pages and languages.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Generator {
    MkDocs,
    /// MkDocs with mkdocs-static-i18n, whose `docs_structure` is `suffix`.
    MkDocsSuffix,
    /// The same with `folder`.
    MkDocsFolder,
    Docusaurus,
    VitePress,
    Starlight,
    Hugo,
    MdBook,
}

/// Paths are from the site's directory. In them, `{}` stands for the code of a language.
pub struct Profile {
    pub name: &'static str,
    /// The setting that names the directory of the pages, and its default.
    pub pages: (&'static str, &'static str),
    pub place: Place,
    /// It puts the code of a language in lower case in addresses.
    pub lowers_codes: bool,
    pub anchors: Anchoring,
    pub urls: Urls,
    /// It puts the language before each link from the root.
    pub localizes_links: bool,
    /// Its files are served from the root as they are.
    pub public: Option<&'static str>,
    /// The prefix by which an import or an include names a file from the site's or the pages' directory.
    pub alias: Option<Alias>,
    /// The marks of the containers that it shows under the English name of their kind, if they have no title.
    pub titled_containers: &'static [&'static str],
    /// It reads `.mdx` pages too.
    pub reads_mdx: bool,
    /// The endings of its pages in formats that no job reads.
    pub unread_pages: &'static [&'static str],
    /// The directories of its other pages, each with where it looks for their translations.
    pub other_pages: &'static [(&'static str, &'static str)],
    /// The catalogues that hold the words of its navigation.
    pub catalogues: &'static [&'static str],
    /// The words that readers see and that stand in its settings, where no job reaches.
    pub labels_in_code: &'static str,
}

/// Where it looks for the pages of a language.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Each language is a build of its own, which serves only the files under its own directory.
    Apart,
    /// In a directory inside that of the pages.
    Inside,
    /// Beside each page, as `a.fr.md`. A link to `a.md` leads there.
    Beside,
    At(&'static str),
}

/// What a relative address that the generator does not resolve itself starts from.
#[derive(Clone, Copy, PartialEq)]
pub enum Urls {
    /// The page's directory, since `a.md` is served as `a.html` or `a`.
    Files,
    /// A directory named after the page, since `a.md` is served as `a/`.
    Directories,
    /// The same, and front matter may give a page another address.
    Slugs,
}

#[derive(Clone, Copy)]
pub enum Alias {
    Site(&'static str),
    Pages(&'static str),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Anchoring {
    pub slugs: Slugs,
    pub mark: Mark,
    /// A heading of the first level is the page's title, and has no anchor.
    pub skips_titles: bool,
}

/// How it makes an anchor of a heading.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Slugs {
    #[default]
    GitHub,
    /// The same, once `--` has become a dash.
    Astro,
    /// Hugo's, if its settings ask for `github-ascii`.
    Ascii,
    /// Hugo's, if its settings ask for `blackfriday`.
    Blackfriday,
    MkDocs,
    VitePress,
}

/// How a heading is given another anchor.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mark {
    /// `<a id="x"></a>`
    #[default]
    Html,
    /// `{#x}`
    Attribute,
    /// `\{#x}`, where MDX would read the brace as code.
    Escaped,
}

const HTML_ANCHORS: Anchoring = Anchoring {
    slugs: Slugs::GitHub,
    mark: Mark::Html,
    skips_titles: false,
};

const MDBOOK: Profile = Profile {
    name: "mdBook",
    pages: ("src", "src"),
    place: Place::Apart,
    lowers_codes: false,
    anchors: HTML_ANCHORS,
    urls: Urls::Files,
    localizes_links: false,
    public: None,
    alias: None,
    titled_containers: &[],
    reads_mdx: false,
    unread_pages: &[],
    other_pages: &[],
    catalogues: &[],
    labels_in_code: "`title` and `description`",
};

const MKDOCS: Profile = Profile {
    name: "MkDocs",
    pages: ("docs_dir", "docs"),
    anchors: Anchoring {
        slugs: Slugs::MkDocs,
        ..HTML_ANCHORS
    },
    urls: Urls::Directories,
    titled_containers: &["!!!", "///"],
    labels_in_code: "`site_name`, `site_description` and the titles under `nav`; \
        copy them into the language's own settings, and translate them there",
    ..MDBOOK
};

const MKDOCS_SUFFIX: Profile = Profile {
    name: "mkdocs-static-i18n",
    place: Place::Beside,
    labels_in_code: "`site_name` and the titles under `nav`, which take `nav_translations`",
    ..MKDOCS
};

const MKDOCS_FOLDER: Profile = Profile {
    place: Place::Inside,
    ..MKDOCS_SUFFIX
};

const DOCUSAURUS: Profile = Profile {
    name: "Docusaurus",
    pages: ("path", "docs"),
    place: Place::At("i18n/{}/docusaurus-plugin-content-docs/current"),
    anchors: Anchoring {
        slugs: Slugs::GitHub,
        mark: Mark::Attribute,
        skips_titles: true,
    },
    localizes_links: true,
    alias: Some(Alias::Site("@site/")),
    reads_mdx: true,
    other_pages: &[
        ("versioned_docs", "i18n/{}/docusaurus-plugin-content-docs"),
        ("blog", "i18n/{}/docusaurus-plugin-content-blog"),
        ("src/pages", "i18n/{}/docusaurus-plugin-content-pages"),
    ],
    catalogues: &[
        "i18n/{}/code.json",
        "i18n/{}/docusaurus-plugin-content-blog/options.json",
        "i18n/{}/docusaurus-plugin-content-docs/current.json",
        "i18n/{}/docusaurus-theme-classic/footer.json",
        "i18n/{}/docusaurus-theme-classic/navbar.json",
    ],
    labels_in_code: "the navbar, the footer and the sidebar's categories; \
        `docusaurus write-translations` puts them in catalogues, which `--from` takes",
    ..MDBOOK
};

const VITEPRESS: Profile = Profile {
    name: "VitePress",
    pages: ("srcDir", ""),
    place: Place::Inside,
    anchors: Anchoring {
        slugs: Slugs::VitePress,
        mark: Mark::Attribute,
        ..HTML_ANCHORS
    },
    alias: Some(Alias::Pages("@/")),
    titled_containers: &[":::"],
    labels_in_code: "`nav` and `sidebar` with their links, \
        which each locale takes under its own `themeConfig`",
    ..MDBOOK
};

const STARLIGHT: Profile = Profile {
    name: "Starlight",
    pages: ("srcDir", "src"),
    place: Place::Inside,
    lowers_codes: true,
    anchors: Anchoring {
        slugs: Slugs::Astro,
        ..HTML_ANCHORS
    },
    reads_mdx: true,
    urls: Urls::Slugs,
    public: Some("public"),
    unread_pages: &[".mdoc"],
    catalogues: &[
        "src/content/i18n/{}.json",
        "src/content/i18n/{}.yaml",
        "src/content/i18n/{}.yml",
    ],
    labels_in_code: "`title` and the labels under `sidebar`, which take `translations`",
    ..MDBOOK
};

const HUGO: Profile = Profile {
    name: "Hugo",
    pages: ("contentDir", "content"),
    place: Place::Beside,
    lowers_codes: true,
    anchors: Anchoring {
        mark: Mark::Attribute,
        ..HTML_ANCHORS
    },
    urls: Urls::Slugs,
    public: Some("static"),
    unread_pages: &[".html", ".adoc", ".org", ".rst"],
    catalogues: &[
        "i18n/{}.json",
        "i18n/{}.yaml",
        "i18n/{}.yml",
        "i18n/{}.toml",
    ],
    labels_in_code: "`title`, `params` and `menus`, which each language takes for itself",
    ..MDBOOK
};

/// The files that show a generator, from its site's directory, each with words of which it must hold one.
pub(super) const SIGNS: [(Generator, &str, &str); 8] = [
    (Generator::MkDocs, "mkdocs.{yml,yaml}", ""),
    (Generator::MdBook, "book.toml", ""),
    (
        Generator::Docusaurus,
        "docusaurus.config.{js,ts,mjs,mts,cjs,cts}",
        "",
    ),
    (
        Generator::Starlight,
        "astro.config.{mjs,js,ts,mts}",
        "starlight",
    ),
    (
        Generator::VitePress,
        ".vitepress{/config,/config/index}.{js,ts,mjs,mts}",
        "",
    ),
    (Generator::VitePress, ".vitepress", ""),
    (
        Generator::Hugo,
        "{hugo,config/_default/hugo,config/_default/config}.{toml,yaml,yml,json}",
        "",
    ),
    (
        Generator::Hugo,
        "config.{toml,yaml,yml,json}",
        "baseurl languagecode defaultcontentlanguage",
    ),
];

impl Generator {
    pub fn profile(self) -> &'static Profile {
        match self {
            Self::MkDocs => &MKDOCS,
            Self::MkDocsSuffix => &MKDOCS_SUFFIX,
            Self::MkDocsFolder => &MKDOCS_FOLDER,
            Self::Docusaurus => &DOCUSAURUS,
            Self::VitePress => &VITEPRESS,
            Self::Starlight => &STARLIGHT,
            Self::Hugo => &HUGO,
            Self::MdBook => &MDBOOK,
        }
    }
}
