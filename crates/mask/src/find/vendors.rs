//! The table of tokens that are known by their shape.
//!
//! To add one, add a row; the tests plant its example, after each prefix, in every dress.

/// One family of tokens: a prefix, then letters, digits and `punctuation`.
pub struct Vendor {
    /// The KIND of `[redacted:KIND]`.
    pub kind: &'static str,
    /// Each has three bytes or more.
    pub prefixes: &'static [&'static str],
    pub punctuation: &'static str,
    /// The shortest body. It is below the real length, to catch a token that was cut short.
    pub min_len: usize,
    /// A recipe for a body: see [`token_recipes`].
    pub example: &'static str,
    /// The body has parts joined by dots, without which it is something else.
    pub dotted: bool,
    /// The prefix is an address and no part of the secret.
    pub keeps_prefix: bool,
    /// Other words start alike, so the body must have just `min_len` characters.
    pub exact: bool,
    /// The prefix also ends words or names, so it must not be joined to one.
    pub alone: bool,
    /// The body starts with so many letters and digits, and then this mark.
    pub head: Option<(usize, u8)>,
    /// What alone can follow a prefix of three bytes. Words share less with such a trigger, so the
    /// search stops less often.
    pub followers: Option<&'static [u8]>,
}

const fn row(
    kind: &'static str,
    prefixes: &'static [&'static str],
    punctuation: &'static str,
    min_len: usize,
    example: &'static str,
) -> Vendor {
    Vendor {
        kind,
        prefixes,
        punctuation,
        min_len,
        example,
        dotted: false,
        keeps_prefix: false,
        exact: false,
        alone: false,
        head: None,
        followers: None,
    }
}

impl Vendor {
    const fn dotted(self) -> Vendor {
        Vendor { dotted: true, ..self }
    }

    const fn exact(self) -> Vendor {
        Vendor { exact: true, ..self }
    }

    const fn alone(self) -> Vendor {
        Vendor { alone: true, ..self }
    }

    const fn head(self, len: usize, mark: u8) -> Vendor {
        Vendor { head: Some((len, mark)), ..self }
    }

    const fn before(self, followers: &'static [u8]) -> Vendor {
        Vendor { followers: Some(followers), ..self }
    }

    const fn address(self) -> Vendor {
        Vendor { keeps_prefix: true, ..self }
    }

    /// The length of the example's body.
    pub fn usual_len(&self) -> usize {
        let len_of = |part: &str| match part.split_once('}') {
            Some((hole, rest)) => hole[1..].parse().unwrap_or(0) + rest.len(),
            None => part.len(),
        };
        self.example.split('{').map(len_of).sum()
    }
}

#[rustfmt::skip]
pub const VENDORS: &[Vendor] = &[
    // Models and tools for agents
    row("anthropic", &["sk-ant-"], "-_", 16, "api03-{u93}AA"),
    row("openai", &["sk-proj-", "sk-svcacct-", "sk-admin-", "sk-None-"], "-_", 16, "{u156}"),
    row("openrouter", &["sk-or-"], "-_", 20, "v1-{h64}"),
    row("secret", &["sk-"], "-_", 20, "{a48}"),
    row("secret", &["sk_"], "", 32, "{h48}"),
    row("groq", &["gsk_"], "", 20, "{a52}"),
    row("xai", &["xai-"], "_", 32, "{a80}"),
    row("nvidia", &["nvapi-"], "-_", 20, "{u64}"),
    row("huggingface", &["hf_", "hf_oauth_", "api_org_"], "", 30, "{a34}"),
    row("perplexity", &["pplx-"], "", 32, "{a48}"),
    row("replicate", &["r8_"], "", 30, "{a37}"),
    row("cerebras", &["csk-"], "", 32, "{a48}"),
    row("fireworks", &["fw_"], "", 22, "{a24}"),
    row("together", &["tgp_v1_"], "-_", 20, "{u43}"),
    row("langsmith", &["lsv2_pt_", "lsv2_sk_"], "_", 20, "{h32}_{h10}"),
    row("pinecone", &["pcsk_"], "_", 20, "{a6}_{a62}"),
    row("tavily", &["tvly-"], "-", 20, "dev-{a32}"),
    row("e2b", &["e2b_"], "", 32, "{h40}"),
    row("wandb", &["wandb_v1_"], "_", 20, "{a77}"),
    row("jina", &["jina_"], "-_", 50, "{h32}{a28}"),
    row("voyage", &["pa-"], "-_", 43, "{a43}").exact().alone(),
    row("firecrawl", &["fc-"], "", 32, "{h32}").exact().alone().before(b"0123456789abcdef"),
    row("llamaindex", &["llx-"], "", 40, "{a48}"),
    row("apify", &["apify_api_"], "", 30, "{a36}"),
    row("browserbase", &["bb_live_"], "-_", 24, "{a27}"),
    row("runpod", &["rpa_"], "", 40, "{a46}"),
    row("voiceflow", &["VF.DM."], ".", 30, "{h24}.{a16}"),
    // Clouds
    row("aws", &["da2-"], "", 26, "{l20}{d6}").alone(),
    row("aws", &["amzn.mws."], "-", 32, "{h8}-{h4}-{h4}-{h4}-{h12}"),
    row("openshift", &["sha256~"], "-_", 40, "{u43}"),
    row("render", &["rnd_"], "", 28, "{a28}").exact(),
    row("neon", &["napi_"], "", 60, "{a64}"),
    row("mongodb", &["mdb_sa_sk_"], "-_", 30, "{u40}"),
    row("datastax", &["AstraCS:"], ":", 60, "{a24}:{h64}"),
    row("prefect", &["pnu_", "pnb_"], "", 32, "{a36}"),
    row("aws", &["AKIA", "ASIA", "ABIA", "ACCA"], "", 16, "{U16}").exact(),
    row("aws", &["IQoJb3JpZ2lu", "FwoGZXIvYXdz", "FQoGZXIvYXdz", "ABSKQmVkcm9j", "bedrock-api-key-"], "+/=", 40, "{b700}=="),
    row("google", &["AIza"], "-_", 24, "{u35}"),
    row("google", &["GOCSPX-"], "-_", 20, "{u28}"),
    row("google", &["ya29.", "AQ.Ab"], "-_.", 20, "{u160}"),
    row("google", &["1//0"], "-_", 36, "{u100}"),
    row("alibaba", &["LTAI"], "", 16, "{a20}"),
    row("digitalocean", &["dop_v1_", "doo_v1_", "dor_v1_"], "", 20, "{h64}"),
    row("fly", &["fo1_", "fm1a_", "fm1r_", "fm2_"], "-_+/=", 40, "{b120}"),
    row("heroku", &["HRKU-"], "-_", 20, "{u60}"),
    row("netlify", &["nfp_"], "", 30, "{a36}"),
    row("vercel", &["vcp_", "vck_", "vercel_blob_rw_"], "_", 24, "{a56}"),
    row("databricks", &["dapi"], "", 32, "{h32}"),
    row("supabase", &["sbp_", "sb_secret_"], "-_", 20, "{h40}"),
    row("planetscale", &["pscale_tkn_", "pscale_pw_", "pscale_oauth_"], "-_", 20, "{u43}"),
    row("tailscale", &["tskey-"], "-", 20, "auth-{a12}-{a32}"),
    row("pulumi", &["pul-"], "", 40, "{h40}"),
    row("terraform", &["atlasv1."], "-_=", 40, "{a67}"),
    // Code and packages
    row("github", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], "_", 16, "{a36}"),
    row("gitlab", &["glpat-", "gldt-", "glrt-", "glcbt-", "glptt-", "glft-", "gloas-", "glsoat-", "glimt-", "glagent-", "glffct-", "glrtr-", "glwt-", "GR1348941"], "-_.", 16, "{u20}"),
    row("atlassian", &["ATATT3", "ATCTT3", "ATBB"], "-_=", 24, "{u180}={U8}"),
    row("tailspool", &["tsp_"], "", 24, "{h50}"),
    row("npm", &["npm_"], "", 30, "{a36}"),
    row("pypi", &["pypi-Ag"], "-_", 30, "EIcHlwaS5vcmc{u150}"),
    row("crates-io", &["cio"], "", 32, "{a32}").exact(),
    row("nuget", &["oy2"], "", 43, "{l43}").exact(),
    row("clojars", &["CLOJARS_"], "", 50, "{h60}"),
    row("dependency-track", &["odt_"], "_", 32, "{a32}").alone(),
    row("gem", &["rubygems_"], "", 40, "{h48}"),
    row("docker", &["dckr_pat_", "dckr_oat_"], "-_", 16, "{u27}"),
    row("docker", &["eyJhdXRocyI6", "ewoJImF1dGhzIjog", "ewogICJhdXRocyI6"], "+/=", 20, "{b120}"),
    row("jfrog", &["AKCp", "cmVmdGtu"], "", 50, "{a69}"),
    row("circleci", &["CCIPAT_"], "_", 20, "{a22}_{h40}"),
    row("buildkite", &["bkua_"], "", 30, "{h40}"),
    row("sonar", &["sqp_", "squ_", "sqa_"], "", 40, "{h40}"),
    row("sourcegraph", &["sgp_", "sgd_", "slk_"], "_", 40, "{h16}_{h40}"),
    // Secret stores
    row("vault", &["hvs.", "hvb.", "hvr."], "-_", 20, "{u90}"),
    row("doppler", &["dp.pt.", "dp.st.", "dp.sa.", "dp.ct.", "dp.said.", "dp.scim.", "dp.audit."], "-_.", 30, "{a43}"),
    row("1password", &["ops_eyJ"], "-_+/=", 40, "{b600}"),
    row("private-key", &["AGE-SECRET-KEY-1"], "", 20, "{U58}"),
    // PEM private keys in base64 again, as in a kubeconfig: PKCS #8, RSA, EC, OpenSSH, encrypted
    row("private-key", &["LS0tLS1CRUdJTiBQUklWQVRF", "LS0tLS1CRUdJTiBSU0EgUFJJ", "LS0tLS1CRUdJTiBFQyBQUklW", "LS0tLS1CRUdJTiBPUEVOU1NI", "LS0tLS1CRUdJTiBFTkNSWVBU"], "+/=", 20, "{b2200}"),
    // Services
    row("slack", &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxc-", "xoxe-", "xoxe.xox", "xapp-"], "-", 16, "{d12}-{d13}-{a24}"),
    row("slack", &["xoxd-"], "+/=", 30, "{b90}"),
    row("slack", &["hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/"], "/", 24, "T{U10}/B{U10}/{a24}").address(),
    row("discord", &["discord.com/api/webhooks/", "discordapp.com/api/webhooks/"], "-_/", 40, "{d19}/{u68}").address(),
    // It starts with the bot's number in base64.
    row("discord", &["MTA", "MTE", "MTI", "MTM", "MTQ"], "-_.", 56, "x{a22}.{u6}.{u38}").dotted().before(b"wxyz012345"),
    row("teams", &["office.com/webhookb2/", "office.com/webhook/", "office365.com/webhook/"], "-_/@", 40, "{h32}@{h32}/{a15}/{h32}").address(),
    row("infura", &["infura.io/v3/"], "", 32, "{h32}").address(),
    row("alchemy", &["alchemy.com/v2/"], "-_", 20, "{a32}").address(),
    row("stripe", &["sk_live_", "sk_test_", "rk_live_", "rk_test_"], "", 16, "{a99}"),
    row("stripe", &["whsec_"], "+/=", 20, "{a32}"),
    row("square", &["sq0atp-", "sq0csp-"], "-_", 20, "{u43}"),
    row("shopify", &["shpat_", "shpca_", "shppa_", "shpss_"], "", 20, "{h32}"),
    row("sendgrid", &["SG."], "-_.", 40, "{a22}.{u43}").dotted(),
    row("brevo", &["xkeysib-"], "-", 40, "{h64}-{a16}"),
    row("sentry", &["sntrys_", "sntryu_"], "_+/=", 30, "{h64}"),
    row("grafana", &["glsa_", "glc_", "eyJrIjoi"], "_+/=", 32, "{a32}_{h8}"),
    row("newrelic", &["NRAK-", "NRAA-", "NRRA-", "NRII-", "NRIQ-"], "-_", 24, "{U27}"),
    row("newrelic", &["px-api-", "px-dep-"], "-", 32, "{h8}-{h4}-{h4}-{h4}-{h12}"),
    row("dynatrace", &["dt0c01.", "dt0s01.", "dt0s02.", "dt0s08.", "dt0s16."], ".", 60, "{U24}.{U64}").dotted(),
    row("axiom", &["xaat-", "xapt-"], "-", 32, "{h8}-{h4}-{h4}-{h4}-{h12}"),
    row("hubspot", &["pat-na1-", "pat-na2-", "pat-na3-", "pat-eu1-", "pat-ap1-"], "-", 32, "{h8}-{h4}-{h4}-{h4}-{h12}"),
    row("airtable", &["pat"], ".", 60, "{a14}.{h64}").head(14, b'.'),
    row("salesforce", &["00D"], "!_.", 60, "{a12}!{a96}").head(12, b'!'),
    row("salesforce", &["5Aep861"], "_.=", 60, "{a80}"),
    row("dropbox", &["sl."], "-_.", 100, "{u136}").alone(),
    row("mailgun", &["key-"], "", 32, "{h32}").exact().alone(),
    row("resend", &["re_"], "_", 30, "{a8}_{a24}").head(8, b'_').alone(),
    row("facebook", &["EAA"], "", 90, "{a180}").alone(),
    row("readme", &["rdme_"], "", 60, "{l70}"),
    row("contentful", &["CFPAT-"], "-_", 40, "{u43}"),
    row("typeform", &["tfp_"], "_", 40, "{a44}_{a14}"),
    row("adafruit", &["aio_"], "", 28, "{a28}").exact(),
    row("adobe", &["p8e-"], "-_", 30, "{a32}"),
    row("frameio", &["fio-u-"], "-_=", 50, "{u64}"),
    row("easypost", &["EZAK", "EZTK"], "", 54, "{a54}").exact(),
    row("shippo", &["shippo_live_", "shippo_test_"], "", 32, "{h40}"),
    row("paddle", &["pdl_live_apikey_", "pdl_sdbx_apikey_"], "_", 40, "{l26}_{a22}_{a3}"),
    row("ory", &["ory_pat_", "ory_at_", "ory_rt_", "ory_st_"], "-_.", 30, "{a32}"),
    row("stackhawk", &["hawk."], "-_.", 40, "{a20}.{a20}").head(20, b'.'),
    row("posthog", &["phx_"], "", 30, "{a47}"),
    row("postman", &["PMAK-"], "-", 30, "{h24}-{h34}"),
    row("linear", &["lin_api_", "lin_oauth_"], "", 20, "{a40}"),
    row("notion", &["ntn_"], "", 40, "{d11}{a35}"),
    row("notion", &["secret_"], "", 43, "{a43}").exact().alone(),
    row("figma", &["figd_"], "-_", 30, "{u40}"),
    row("mapbox", &["sk.eyJ"], "-_.", 40, "{u60}.{u22}"),
    // JSON Web Tokens. Base64 of other JSON starts alike, but has no dots and no such header.
    row("jwt", &["eyJ", "ewog"], "-_.=", 30, "{a33}.eyJ{u700}.{u86}").dotted(),
    row("jwt", &["eyJhbGciOi", "eyJ0eXAiOi", "eyJraWQiOi"], "-_.=", 30, "{a26}.eyJ{u80}.{u43}"),
];

/// For tests: the kind, prefix and example body of every token in the table.
///
/// In a body, `{a36}` stands for 36 random letters and digits; `u` is base64url, `b` base64,
/// `h` hexadecimal, `d` digits and `U` capitals and digits.
pub fn token_recipes() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    VENDORS.iter().flat_map(|vendor| {
        vendor.prefixes.iter().map(|prefix| (vendor.kind, *prefix, vendor.example))
    })
}
